// After a change of wording, run `make golden` and read the difference.
#include <iterator>
#include <sstream>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;

TEST(Golden, ReportsAreWordForWordThoseThatWereReviewed) {
  Job job;
  for (const auto& version : fs::directory_iterator(built("tests/fixtures")))
    fs::create_directory_symlink(version, job.folder() / version.path().filename());
  size_t reports = 0;
  for (const auto& file : fs::directory_iterator(built("tests/golden"))) {
    const std::string golden = read_file(file);
    const size_t start = golden.find('\n') + 1;
    std::istringstream line(golden.substr(0, start).substr(std::string_view("$ gpushim ").size()));
    Command words(std::istream_iterator<std::string>(line), {});
    // A report in a file does not say how long ago its run ended.
    words.insert(words.end(), {"-o", "report.txt"});
    job.gpushim(words, {.env = {{"TZ", "UTC"}}});
    EXPECT_EQ(read_file(job.folder() / "report.txt"), golden.substr(start)) << file;
    ++reports;
  }
  EXPECT_GE(reports, 10);
}

}  // namespace
}  // namespace e2e
