// Every reader must understand the traces and bundles of every earlier version.
#include <set>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;

// The report may have more members. An object with numbers for keys picks items out of an array.
void expect_within(const Json& wanted, const Json& found, const std::string& place) {
  if (!wanted.is_structured() || !found.is_structured()) {
    EXPECT_EQ(found, wanted) << place;
    return;
  }
  ASSERT_TRUE(wanted.is_object() || found.size() == wanted.size()) << place << " is " << found;
  for (const auto& member : wanted.items()) {
    const Json::json_pointer key("/" + member.key());
    ASSERT_TRUE(found.contains(key)) << place << " lacks " << member.key();
    expect_within(member.value(), found[key], place + key.to_string());
  }
}

TEST(Fixtures, GiveTheirExpectedReports) {
  size_t runs = 0;
  for (const auto& version : fs::directory_iterator(built("tests/fixtures"))) {
    for (const auto& run : fs::directory_iterator(version)) {
      Job job;
      fs::copy(run, job.folder() / "run");
      // Where a run has both, its traces and its bundle must each give the report.
      std::set<std::string> forms;
      for (const auto& file : fs::directory_iterator(run)) {
        const std::string name = file.path().filename();
        if (name.ends_with(".bundle.gz")) forms.insert("run/" + name);
        if (!name.ends_with(".gpushim.gz")) continue;
        job.run({"gzip", "--decompress", "run/" + name}, {.shim = false});
        forms.insert("run");
      }
      ASSERT_FALSE(forms.empty()) << run;
      for (const std::string& form : forms) {
        expect_within(Json::parse(read_file(run.path() / "expected.json")), job.report({form}),
                      run.path());
        EXPECT_THAT(job.text({form, "--full"}),
                    testing::AllOf(testing::ContainsRegex("(job|train)\\.py"),
                                   testing::Not(testing::HasSubstr("damaged"))));
      }
      ++runs;
    }
  }
  EXPECT_GE(runs, 10);
}

}  // namespace
}  // namespace e2e
