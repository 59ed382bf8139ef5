// A bundle comes from a stranger, and any answer in it may be anything.
#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/output/html/html.h"
#include "tools/output/json/json.h"
#include "tools/output/text/text.h"
#include "tools/trace/bundle.h"

namespace gpushim {
namespace {

std::string all_outputs(const std::string& path) {
  const Report report = build_report({path});
  if (report.processes.empty()) return report.unreadable.at(0);
  std::ostringstream out;
  write_text(report, {.full = true}, out);
  write_json(report, out);
  write_html(report, out);
  return out.str();
}

class Bundled : public testing::Test {
 protected:
  void SetUp() override {
    trace.process.address = 1;
    trace.process.started_unix_ns = os::now().unix_ns + 60 * kSecond;
    const std::string source = write_file(folder / "train.py", "first()\nsecond()\n");
    trace.launch("gather", trace.python_stack({{source, 2, "step"}}));
    trace.launch("scatter", trace.native_stack({"/lib/libops.so"}));
    trace.enter("cuStreamSynchronize");
    trace.fault("cuStreamSynchronize", 700);
    trace.end(format::Ending::kUnrecorded);
    path = trace.write();
    const Lookups recording;
    expected = all_outputs(path);
    answers = read_bundle(write_file(folder / "bundle", bundle_bytes(recording.answers())));
    ASSERT_EQ(answers, recording.answers());
  }

  TemporaryFolder folder;
  TraceBuilder trace;
  std::string path, expected;
  Answers answers;
};

TEST_F(Bundled, AnswersGiveTheSameReportWithoutTheFiles) {
  write_file(path, "");
  write_file(folder / "train.py", "");
  const Lookups replay(answers);
  EXPECT_EQ(all_outputs(path), expected);
  EXPECT_THAT(expected, testing::HasSubstr("second()"));
}

TEST_F(Bundled, AnyAnswersGiveAReportOrAReason) {
  const Strings pieces = {
      "", "0", "1", "2", "4", "-1", "4294967295", "18446744073709551615", "\x1b[2J", "x.py"};
  std::mt19937 random(1);
  answers.at({"trace", path})[0] = "1";
  answers[{"live thread", path, "100"}] = {"1"};
  for (int round = 0; round < 60; ++round) {
    Answers damaged = answers;
    for (auto& [question, answer] : damaged) {
      if (random() % (question[0] == "trace" ? 10 : 2) != 0) continue;
      answer.resize(random() % 30);
      for (std::string& each : answer) {
        if (each.empty() || random() % 2 == 0) each = pieces[random() % pieces.size()];
      }
    }
    const Lookups replay(damaged);
    const std::string output = all_outputs(path);
    ASSERT_THAT(output, testing::Not(testing::HasSubstr(kUnforeseenDamage))) << round;
    if (!output.starts_with("cannot read")) {
      ASSERT_EQ(output.find('\x1b'), output.npos) << round;
    }
  }
}

}  // namespace
}  // namespace gpushim
