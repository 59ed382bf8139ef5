// Which errors matter, and how the text and JSON reports put things.
#include "tools/diagnosis/job/report.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/output/json/json.h"
#include "tools/output/text/text.h"

namespace gpushim {
namespace {

using format::EventKind;
using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Reporting : public testing::Test {
 protected:
  format::Stacks line(uint32_t number) {
    return trace.python_stack({{"train.py", number, "step"}});
  }

  void fault_and_exit() {
    trace.fault("cuStreamSynchronize", 700, line(99));
    trace.end(format::Ending::kExited, 1);
  }

  Report report() const { return build_report({trace.write()}); }

  std::string text(const TextOptions& options = {}) const {
    std::ostringstream out;
    write_text(report(), options, out);
    return out.str();
  }

  nlohmann::json json() const {
    std::ostringstream out;
    write_json(report(), out);
    return nlohmann::json::parse(out.str());
  }

  std::vector<std::string> outcomes() const {
    std::vector<std::string> names;
    const Report result = report();
    for (const Error& error : result.subject().errors)
      names.emplace_back(outcome_name(error.outcome));
    return names;
  }

  TraceBuilder trace;
};
using Judging = Reporting;
using TextReport = Reporting;
using JsonReport = Reporting;

TEST_F(Judging, TheFaultIsNotHiddenByProbesOrEchoes) {
  trace.fail("cuCtxGetDevice", 201);
  trace.fail("cuGetProcAddress_v2", 500);
  trace.fault("cuEventQuery", 719);
  trace.fail("cuMemFree_v2", 719);
  trace.fail("cuModuleUnload", 4);
  trace.end(format::Ending::kSignalled, 6);
  EXPECT_THAT(outcomes(), ElementsAre("harmless", "harmless", "fault", "echo", "echo"));
  EXPECT_EQ(report().subject().failure.value().call, "cuEventQuery");
}

TEST_F(Judging, AnAllocationIsAFailureUnlessItWasRetriedWithSuccess) {
  format::Failure& failure = trace.fail("cuMemAlloc_v2", 2);
  failure.kind = EventKind::kAllocate;
  trace.event(EventKind::kCopy, "cuMemcpyDtoH_v2");
  trace.end(format::Ending::kExited, 1);
  EXPECT_THAT(outcomes(), ElementsAre("unrecovered"));
  failure.next_allocation = trace.now;
  EXPECT_THAT(outcomes(), ElementsAre("recovered"));
  EXPECT_FALSE(report().subject().failure);
}

TEST_F(Judging, ADroppedLaunchInAHealthyRunIsAWarning) {
  trace.fail("cuLaunchKernel", 1, line(5)).kind = EventKind::kLaunch;
  trace.launch("next");
  EXPECT_EQ(report().verdict.id(), "none");
  EXPECT_THAT(report().warnings, Contains(AllOf(HasSubstr("never ran"), HasSubstr("train.py:5"))));
}

TEST_F(Judging, AnErrorLongBeforeTheEndIsNotItsCause) {
  trace.fail("cuStreamCreate", 304);
  trace.now += 3600 * kSecond;
  trace.end(format::Ending::kExited, 1);
  EXPECT_THAT(outcomes(), ElementsAre("ignored"));
}

TEST_F(TextReport, SaysHowTheProcessEnded) {
  using format::Ending;
  trace.set_arguments({"/usr/bin/python3", "-X", "dev", "-u", "src/train.py"});
  const std::tuple<Ending, int, const char*> endings[] = {
      {Ending::kExited, 0, "exited normally"},
      {Ending::kExited, 3, "exited with status 3"},
      {Ending::kSignalled, 6, "aborted"},
      {Ending::kSignalled, 11, "crashed with SIGSEGV (segfault)"},
      {Ending::kSignalled, 9, "was killed by SIGKILL"},
      {Ending::kSignalled, 2, "was interrupted"},
      {Ending::kUnrecorded, 0, "died with no exit status recorded after at least"}};
  for (const auto& [ending, code, words] : endings) {
    trace.end(ending, code);
    EXPECT_THAT(text(), StartsWith(std::string("train.py (pid 100 on node07) ") + words));
  }
}

TEST_F(TextReport, PutsTheAnswerFirstAndFoldsSuspectsInOrder) {
  for (int count = 0; count < 3; ++count) trace.launch("gemm", line(10), 512);
  trace.launch("cudnn_softmax", line(20), 8);
  fault_and_exit();
  EXPECT_THAT(text(), ContainsRegex("\nCause .*CUDA_ERROR_ILLEGAL_ADDRESS[^\n]*\nWhere "
                                    "[^\n]*\nNext .*\nSuspects 4 launches[^\n]*\n"
                                    " +train.py:10 in step\n +gemm +3 times\n"
                                    " +train.py:20 in step\n +cudnn_softmax\n"
                                    ".*\nReported .*train.py:99"));
}

TEST_F(TextReport, StaysShortWhateverTheWindow) {
  const std::string file = "models/transformer/layers/mixture_of_experts.py";
  for (uint32_t index = 1; index <= 300; ++index) {
    trace.launch(std::string(70, 'k') + std::to_string(index % 2),
                 trace.python_stack({{file, index, "dispatch"}}), index);
  }
  fault_and_exit();
  const std::vector<std::string> lines = split(text(), '\n');
  EXPECT_LE(lines.size(), 100);
  for (const std::string& each : lines) EXPECT_LE(each.size(), 100) << each;
  EXPECT_THAT(text(),
              AllOf(HasSubstr(file + ":1 in"), HasSubstr("--full"), Not(HasSubstr(":150 in"))));
  EXPECT_THAT(text({.full = true}), HasSubstr(":150 in"));
}

TEST_F(TextReport, MarksAFirstLaunchOnlyWhereThatIsRare) {
  trace.launch("early", line(1));
  for (int count = 0; count < 200; ++count) trace.launch("usual", line(2));
  trace.synchronize_context();
  trace.launch("usual", line(2));
  trace.launch("novel", line(3));
  fault_and_exit();
  EXPECT_THAT(text(), ContainsRegex("novel[^\n]*first time it ran"));
  trace.at<format::ContextRecord>(1).finished_before = 0;
  EXPECT_THAT(text(), Not(ContainsRegex("usual[^\n]*first time")));
}

TEST_F(TextReport, LooksPastAHelperThatEverySuspectWentThrough) {
  for (const uint32_t number : {10, 20}) {
    trace.launch("gemm",
                 trace.python_stack({{"util.py", 5, "launch"}, {"train.py", number, "step"}}));
  }
  fault_and_exit();
  EXPECT_THAT(text(),
              ContainsRegex("train.py:10 in step\n.*train.py:20 in step\n +gemm\n +Launched "
                            "through a helper, util.py:5"));
}

TEST_F(TextReport, KeepsOnlyWhatTheDriversLogAdds) {
  trace.fail("cuModuleLoad", 301).driver_log = trace.text(
      "[08:08:35.022][14][CUDA][E] no file [a.cubin]\n[08:08:35.022][14][CUDA][E] Returning 301\n");
  trace.end(format::Ending::kExited, 1);
  EXPECT_THAT(text(),
              AllOf(HasSubstr("\nDriver   no file [a.cubin]\n"), Not(HasSubstr("Returning"))));
  EXPECT_THAT(text({.full = true}), HasSubstr("[E] Returning 301"));
}

TEST_F(TextReport, HidesFrameworkFramesUntilFull) {
  trace.launch("gemm", trace.python_stack(
                           {{"/env/lib/python3.12/site-packages/torch/nn/linear.py", 5, "forward"},
                            {"/project/model.py", 31, "encode"}}));
  fault_and_exit();
  EXPECT_THAT(text(), AllOf(HasSubstr(" model.py:31 in encode"), Not(HasSubstr("linear.py"))));
  EXPECT_THAT(text({.full = true}), HasSubstr(" torch/nn/linear.py:5 in forward"));
}

TEST_F(TextReport, TakesAnInstalledProgramForTheUsersOwn) {
  const std::string site = "/env/lib/python3.12/site-packages/";
  trace.launch("gemm", trace.python_stack({{site + "torch/nn/linear.py", 5, "forward"},
                                           {site + "trainer/loop.py", 31, "step"},
                                           {site + "click/core.py", 9, "invoke"},
                                           {"/env/bin/trainer", 8, "<module>"}}));
  trace.launch("gemm", trace.python_stack({{site + "my_layers/moe.py", 12, "route"},
                                           {"train.py", 3, "<module>"}}));
  fault_and_exit();
  EXPECT_THAT(text(), AllOf(ContainsRegex(" trainer/loop.py:31 in step\n +gemm"),
                            ContainsRegex(" train.py:3 [^\n]*\n +gemm")));
  count_as_users("my-layers");
  EXPECT_THAT(text(), ContainsRegex(" my_layers/moe.py:12 [^\n]*\n +gemm"));
}

TEST_F(TextReport, MarksALineBorrowedFromAnotherThread) {
  trace.launch("forward", line(10));
  trace.synchronize_context();
  trace.thread = 101;
  trace.launch("backward", trace.native_stack({"/env/site-packages/libtorch_cuda.so"}));
  fault_and_exit();
  EXPECT_THAT(text(), ContainsRegex("train.py:10 in step \\(or a later line\\)\n +backward"));
}

TEST_F(TextReport, QuotesSourceOnlyIfItIsUnchangedSinceTheRun) {
  const TemporaryFolder folder;
  write_file(folder / "train.py", "import torch\r\n\ty = gather(x)\r\n");
  trace.process.directory = trace.text(folder.path());
  trace.launch("gather", line(2));
  fault_and_exit();
  trace.process.started_unix_ns = os::now().unix_ns + kSecond;
  EXPECT_THAT(text(), HasSubstr(" y = gather(x)\n"));
  trace.process.started_unix_ns -= 3600 * kSecond;
  EXPECT_THAT(text(), Not(HasSubstr("y = gather")));
}

TEST_F(TextReport, SummarisesAHealthyRun) {
  for (int count = 0; count < 1200; ++count) trace.launch("gemm", line(10));
  trace.launch("softmax", line(11));
  EXPECT_THAT(
      text(),
      AllOf(HasSubstr("1,201 kernel launches"), ContainsRegex("Kernels +1,200 +gemm\n +1 +softmax"),
            ContainsRegex("Lines +1,200 +train.py:10"), Not(HasSubstr("Suspects"))));
}

TEST_F(TextReport, HasColourOnlyIfAsked) {
  fault_and_exit();
  EXPECT_THAT(text(), Not(HasSubstr("\x1b")));
  EXPECT_THAT(text({.colour = true}), HasSubstr("\x1b[1;31m"));
}

TEST_F(Reporting, NamesFromATraceStayText) {
  const std::string name = "a\x1b[2J\r\nCause\x07\x9b\xff\xe2\x80\xae'$(b)\"\\";
  trace.process.host = trace.process.directory = trace.text(name);
  trace.set_arguments({name, "; c"});
  trace.note(format::NoteKind::kLimitation, name, name);
  trace.note(format::NoteKind::kChangedVariable, name, name);
  trace.variable("LD_PRELOAD", name);
  trace.launch(name, trace.python_stack({{name, 1, name}}));
  trace.fault(name, 700, trace.native_stack({name})).driver_log = trace.text(name);
  trace.end(format::Ending::kExited, 1);
  for (const bool full : {false, true}) {
    const std::vector<std::string> lines = split(text({.full = full}), '\n');
    for (const std::string& each : lines) EXPECT_EQ(printable(each), each);
    EXPECT_THAT(lines, Contains(StartsWith("Cause")).Times(1));
    EXPECT_THAT(lines, Contains(AllOf(HasSubstr("cd " + shell_word(name)),
                                      HasSubstr(shell_word(name) + " '; c'"))));
  }
  EXPECT_THAT(json()["processes"][0]["host"].get<std::string>(),
              StartsWith("a\x1b[2J\r\nCause\x07\xef\xbf\xbd"));
}

TEST_F(TextReport, GivesNoCommandThatWouldPassAMaskedSecret) {
  trace.launch("gather", line(1));
  trace.launch("scatter", line(2));
  fault_and_exit();
  EXPECT_THAT(text(), HasSubstr("gpushim run --blame markers -- python train.py\n"));
  trace.set_arguments({"python", "train.py", "--token", "****"});
  EXPECT_THAT(text(), AllOf(HasSubstr(" export GPUSHIM_BLAME=markers\n"), Not(HasSubstr("***"))));
}

TEST_F(TextReport, RerunsOnTheSameGpusAndNeverFromAnEmptyInput) {
  trace.variable("CUDA_VISIBLE_DEVICES", "1");
  trace.launch("gather", line(1));
  trace.launch("scatter", line(2));
  fault_and_exit();
  EXPECT_THAT(text(), HasSubstr("&& CUDA_VISIBLE_DEVICES=1 gpushim run --blame markers -- python"));
  trace.set_arguments({"python", "-"});
  EXPECT_THAT(text(), HasSubstr(" export GPUSHIM_BLAME=markers\n"));
}

TEST_F(TextReport, RerunsARankThroughItsLauncherOrElseOnlySetsVariables) {
  trace.variable("RANK", "0");
  trace.variable("WORLD_SIZE", "2");
  trace.process.parent_pid = 99;
  trace.launch("gather", line(1));
  trace.launch("scatter", line(2));
  fault_and_exit();
  EXPECT_THAT(text(),
              AllOf(HasSubstr(" export GPUSHIM_BLAME=markers\n"), Not(HasSubstr("-- python"))));

  TraceBuilder launcher;
  launcher.process.pid = 99;
  launcher.set_arguments({"torchrun", "train.py"});
  launcher.now += 10 * kSecond;
  launcher.end(format::Ending::kExited, 1);
  std::ostringstream out;
  write_text(build_report({launcher.write(), trace.write()}), {}, out);
  EXPECT_THAT(out.str(), HasSubstr("--blame markers -- torchrun train.py\n"));
}

TEST_F(TextReport, SaysHowLongAgoItsRunEnded) {
  const auto after = [&](uint64_t seconds) {
    return text({.now_unix_ns = trace.process.started_unix_ns + seconds * kSecond});
  };
  EXPECT_THAT(after(5),
              AllOf(ContainsRegex("\nRun run, started 2025-06-1"), Not(HasSubstr(" ago"))));
  EXPECT_THAT(after(330), HasSubstr(", ended 5 minutes ago\n"));
  EXPECT_THAT(after(uint64_t{80} * 3600), HasSubstr(", ended 3 days ago\n"));
  EXPECT_EQ(json()["run"]["name"], "run");
}

TEST_F(JsonReport, HasTheMembersThatScriptsRelyOn) {
  trace.variable("RANK", "3");
  trace.call("cuMemcpyHtoDAsync_v2_ptsz", 2);
  trace.call("cuMemcpyHtoDAsync_v2", 3);
  trace.launch("_Z6gatherPf", line(1));
  trace.launch("scatter", line(2));
  trace.fault("cuStreamSynchronize_ptsz", 700, trace.native_stack({"/gone/libops.so"}));
  trace.enter("cuModuleLoad");
  trace.end(format::Ending::kSignalled, 6);
  const nlohmann::json wanted = R"x({
    "schema": 1, "verdict": {"cause": "kernel-fault", "confidence": "certain", "pid": 100},
    "processes": [{
      "pid": 100, "host": "node07", "rank": 3, "ending": {"kind": "signalled", "code": 6},
      "calls": {"cuMemcpyHtoDAsync": 5, "cuLaunchKernel": 2},
      "failure": {"call": "cuStreamSynchronize", "code": 700, "name": "CUDA_ERROR_ILLEGAL_ADDRESS",
        "stack": {"native": [{"function": null, "module": "/gone/libops.so", "file": null, "line": null}]}},
      "suspects": [
        {"kernel": "gather(float*)", "stack": {"python": [{"function": "step", "file": "train.py", "line": 1}]}},
        {"kernel": "scatter"}],
      "in_flight": [{"call": "cuModuleLoad"}]}]})x"_json.flatten();
  const nlohmann::json found = json();
  for (const auto& member : wanted.items()) {
    EXPECT_EQ(found.at(nlohmann::json::json_pointer(member.key())).dump(), member.value().dump())
        << member.key();
  }
}

TEST_F(JsonReport, HasNullsForAHealthyRun) {
  const nlohmann::json found = json();
  EXPECT_TRUE(found.at("verdict").at("pid").is_null());
  EXPECT_TRUE(found.at("processes").at(0).at("rank").is_null());
  EXPECT_TRUE(found.at("processes").at(0).at("failure").is_null());
  EXPECT_EQ(found.at("processes").at(0).at("suspects").dump(), "[]");
}

}  // namespace
}  // namespace gpushim
