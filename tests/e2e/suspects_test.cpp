// Which launches a report blames. suspects_property_test.cpp covers the proofs.
#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kSecondLaunchFaults = "kernel=guilty,nth=2";

class Suspects : public testing::Test {
 protected:
  Output run(const std::string& scenario, Environment environment = {},
             Driver driver = Driver::kSimulator) {
    environment.insert({{"CUDASIM_FAULT", "kernel=guilty"}, {"GPUSHIM_TRACE_SIZE", "1M"}});
    Output output = job.run(client("suspects", scenario), {.env = environment, .driver = driver});
    process = job.process();
    return output;
  }

  std::vector<std::string> kernels() { return each(process["suspects"], "kernel"); }

  long long line_of(size_t suspect, const std::string& function) {
    return frame_in(process["suspects"][suspect]["stack"]["native"], function)["line"];
  }

  Job job;
  Json process;
};

TEST_F(Suspects, AreTheLaunchesSinceTheLastProof) {
  const Output output = run("late_fault", {{"CUDASIM_FAULT", kSecondLaunchFaults}});
  ASSERT_THAT(kernels(), ElementsAre("before", "guilty_later", "after"));
  EXPECT_EQ(line_of(1, "late_fault"), output.number("launch"));
  EXPECT_EQ(process["suspects"][1]["shape"]["grid"], Json({4097, 1, 1}));
  EXPECT_THAT(process["suspects"][1]["oddities"].dump(),
              HasSubstr("largest grid so far (was 4096)"));
  EXPECT_THAT(process["suspects"][2]["oddities"].dump(), HasSubstr("first launch"));
  EXPECT_THAT(process["failure"]["driver_log"].dump(), HasSubstr("cuCtxSynchronize"));
  EXPECT_THAT(job.text(), HasSubstr("--blame markers"));
}

TEST_F(Suspects, MarkersNameOneAndSuggestTheSanitizer) {
  run("late_fault", {{"CUDASIM_FAULT", kSecondLaunchFaults}, {"GPUSHIM_BLAME", "markers"}});
  EXPECT_THAT(kernels(), ElementsAre("guilty_later"));
  EXPECT_THAT(job.text(), testing::ContainsRegex("compute-sanitizer.*guilty_later"));
}

TEST_F(Suspects, MarkersFallBackToTheWindowWhereTheDriverRefuses) {
  const Output output = run("late_fault", {{"CUDASIM_FAULT", kSecondLaunchFaults},
                                           {"CUDASIM_FAIL", "call=cuStreamWriteValue32,code=801"},
                                           {"GPUSHIM_BLAME", "markers"}});
  EXPECT_THAT(kernels(), ElementsAre("before", "guilty_later", "after"));
  EXPECT_THAT(output.err, HasSubstr("ignoring GPUSHIM_BLAME=markers"));
  EXPECT_THAT(job.report()["warnings"].dump(), HasSubstr("GPUSHIM_BLAME=markers had no effect"));
}

TEST_F(Suspects, MarkersFallBackOnAnOldDriver) {
  const Output output =
      run("late_fault", {{"CUDASIM_FAULT", kSecondLaunchFaults}, {"GPUSHIM_BLAME", "markers"}},
          Driver::kOldSimulator);
  EXPECT_THAT(kernels(), ElementsAre("before", "guilty_later", "after"));
  EXPECT_THAT(output.err, HasSubstr("ignoring GPUSHIM_BLAME=markers"));
}

TEST_F(Suspects, SyncRecordsTheFaultAgainstItsLaunch) {
  const Output output =
      run("late_fault", {{"CUDASIM_FAULT", kSecondLaunchFaults}, {"GPUSHIM_BLAME", "sync"}});
  EXPECT_THAT(kernels(), ElementsAre("guilty_later"));
  EXPECT_EQ(process["failure"]["call"], "cuLaunchKernel");
  EXPECT_EQ(frame_in(process["failure"]["stack"]["native"], "late_fault")["line"],
            output.number("launch"));
}

TEST_F(Suspects, SyncGivesUpOnWorkThatNeedsLaterWork) {
  run("needs_later_work", {{"GPUSHIM_BLAME", "sync"}});
  EXPECT_EQ(process["cause"], "none");
  EXPECT_EQ(process["calls"]["cuLaunchKernel"], 100);
}

TEST_F(Suspects, NoModeBreaksACapture) {
  for (const char* blame : {"window", "markers", "sync"}) {
    Job own;
    own.run(client("suspects", "work_beside_a_capture"), {.env = {{"GPUSHIM_BLAME", blame}}});
    EXPECT_THAT(own.process()["errors"], IsEmpty()) << blame;
  }
}

TEST_F(Suspects, ALongWindowIsFolded) {
  run("long_window");
  ASSERT_THAT(kernels(), ElementsAre("guilty", "busy"));
  EXPECT_EQ(process["suspects"][1]["count"], 500);
}

TEST_F(Suspects, AWindowThatTheRingHasOverwrittenSaysSo) {
  run("window_beyond_the_ring");
  EXPECT_THAT(kernels(), Not(Contains("guilty")));
  EXPECT_EQ(process["window"]["incomplete"], true);
  EXPECT_THAT(job.text(), HasSubstr("incomplete"));
}

TEST_F(Suspects, OverwrittenWorkThatHadFinishedIsNoLoss) {
  run("finished_work_beyond_the_ring");
  EXPECT_THAT(kernels(), ElementsAre("guilty"));
  EXPECT_EQ(process["window"]["incomplete"], false);
}

TEST_F(Suspects, SurviveMoreStreamsThanTheTraceHasRecords) {
  run("many_streams");
  EXPECT_THAT(kernels(), ElementsAre("guilty"));
}

TEST_F(Suspects, AreALaunchedGraphsKernelsWithTheirCaptureStacks) {
  const Output output = run("captured");
  ASSERT_THAT(kernels(), ElementsAre("first", "guilty"));
  EXPECT_EQ(line_of(1, "captured"), output.number("capture"));
  EXPECT_FALSE(
      frame_in(process["suspects"][1]["graph_launch"]["native"], "run_to_fault").is_null());
}

TEST_F(Suspects, FollowChildGraphsAndClones) {
  const Output output = run("nested_graph");
  ASSERT_THAT(kernels(), testing::UnorderedElementsAre("first", "guilty"));
  EXPECT_EQ(line_of(kernels()[0] == "guilty" ? 0 : 1, "nested_graph"), output.number("add"));
}

TEST_F(Suspects, FollowAChangedNodeAndSpendNothingOnUnchangedOnes) {
  run("updated_node");
  EXPECT_THAT(kernels(), ElementsAre("original", "guilty"));
  EXPECT_EQ(process["window"]["incomplete"], false);
}

TEST_F(Suspects, FollowAGraphThatIsRebuiltAtEveryStep) {
  run("updated_graph");
  EXPECT_THAT(kernels(), ElementsAre("guilty"));
  EXPECT_EQ(process["window"]["incomplete"], false);
}

TEST_F(Suspects, AnEventThatAGraphRecordsProvesNothing) {
  run("event_recorded_by_a_graph");
  EXPECT_THAT(kernels(), Contains("guilty"));
}

TEST_F(Suspects, AreOnlyThoseOfTheContextThatBroke) {
  run("two_devices", {{"CUDASIM_DEVICES", "2"}});
  EXPECT_THAT(kernels(), ElementsAre("guilty"));
  EXPECT_EQ(process["window"]["on_other_contexts"], 1);
}

TEST_F(Suspects, ALiveProcessShowsItsCallInFlightAndUnfinishedWork) {
  Child child = job.start(client("suspects", "hangs"),
                          {.env = {{"CUDASIM_HANG", "kernel=stuck"}}, .ending = dies_of(SIGKILL)});
  child.wait_for();
  ASSERT_TRUE(eventually([&] {
    process = job.process();
    return !process["in_flight"].empty() && !process["in_flight"][0]["seconds"].is_null();
  }));
  child.signal(SIGKILL);
  EXPECT_EQ(process["ending"]["kind"], "running");
  EXPECT_EQ(process["in_flight"][0]["call"], "cuCtxSynchronize");
  EXPECT_EQ(frame_in(process["in_flight"][0]["stack"]["native"], "hangs")["line"],
            child.finish().number("wait"));
  EXPECT_THAT(kernels(), ElementsAre("stuck"));
}

}  // namespace
}  // namespace e2e
