// What the shim sees and keeps, whichever way a program reaches the driver and however it ends.
#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

const Options kFaulting = {.env = {{"CUDASIM_FAULT", "kernel=guilty"}}};

void expect_fault_is_seen(const Command& command, int launches,
                          Driver driver = Driver::kSimulator) {
  Job job;
  job.run(command, {.env = kFaulting.env, .driver = driver});
  Json process = job.process();
  EXPECT_EQ(process["calls"]["cuLaunchKernel"], launches);
  EXPECT_EQ(process["failure"]["call"], "cuCtxSynchronize");
  EXPECT_EQ(process["failure"]["name"], "CUDA_ERROR_ILLEGAL_ADDRESS");
  EXPECT_EQ(process["failure"]["device"], 0);
  EXPECT_THAT(each(process["suspects"], "kernel"), ElementsAre("guilty"));
}

TEST(Routes, Linking) { expect_fault_is_seen(client("recording", "links"), 1); }
TEST(Routes, Dlsym) { expect_fault_is_seen(client("routes", "uses_dlsym"), 1); }
TEST(Routes, TheResolver) { expect_fault_is_seen(client("routes", "uses_the_resolver"), 2); }
TEST(Routes, PerThreadTwins) { expect_fault_is_seen(client("routes", "uses_per_thread_twins"), 2); }

TEST(Routes, ALibraryThatIsLoadedLocally) {
  ASSERT_TRUE(exists(built("tests/clients") / "liblinked_plugin.so"));
  expect_fault_is_seen(client("routes", "uses_a_local_plugin"), 1);
}

TEST(Routes, AnOldDriver) {
  expect_fault_is_seen(client("recording", "links"), 1, Driver::kOldSimulator);
  expect_fault_is_seen(client("routes", "uses_dlsym"), 1, Driver::kOldSimulator);
}

TEST(Routes, TheShimAdvertisesNothingThatTheDriverLacks) {
  for (const char* disable : {"0", "1"}) {
    Job job;
    job.run(client("routes", "finds_no_driver"), {.env = {{"GPUSHIM_DISABLE", disable}}});
    EXPECT_THAT(job.traces(), IsEmpty());
  }
  Job job;
  job.run(client("routes", "finds_only_what_an_old_driver_has"), {.driver = Driver::kOldSimulator});
  EXPECT_EQ(job.process()["calls"], Json({{"cuInit", 3}}));
}

TEST(Routes, AFunctionNewerThanTheHeadersKeepsItsArgumentsAndIsReportedOnlyIfCalled) {
  Job job;
  job.run(client("unwrapped", "looks_up_two_and_calls_one"));
  EXPECT_THAT(job.report()["warnings"].get<std::vector<std::string>>(),
              ElementsAre(testing::ContainsRegex("called 1 driver function .*: cuFutureEcho$")));
}

TEST(Routes, AForkedChildsUnknownCallIsNotPutDownToItsParent) {
  Job job;
  job.run(client("unwrapped", "lets_a_child_call"));
  EXPECT_THAT(job.report()["warnings"], IsEmpty());
}

TEST(Recording, EnumeratedKernelsAreNamedWhenLaunchedAndWithNoFailedQuestion) {
  Job job;
  const Output output =
      job.run(client("recording", "enumerates_kernels"),
              {.env = {{"CUDASIM_FAULT", "kernel=guilty"}, {"CUDASIM_LOG", "1"}}});
  EXPECT_THAT(each(job.process()["suspects"], "kernel"),
              ElementsAre("of_module", "of_library", "guilty"));
  EXPECT_THAT(output.err, testing::AllOf(HasSubstr("from cuCtxSynchronize"),
                                         testing::Not(HasSubstr("GetName"))));
  EXPECT_EQ(read_file(job.traces().at(0)).find("never_launched"), std::string::npos);
}

TEST(Recording, EveryKindOfLaunchHasItsNameAndShape) {
  Job job;
  job.run(client("recording", "launches_every_way"), kFaulting);
  Json suspects = job.process()["suspects"];
  ASSERT_THAT(each(suspects, "kernel"),
              ElementsAre("plain", "void extended<float>(float*)", "cooperative", "of_library",
                          "of_library", "", "guilty"));
  EXPECT_EQ(suspects[0]["shape"],
            Json::parse(R"({"grid": [2, 3, 4], "block": [5, 6, 7], "shared_bytes": 8})"));
  EXPECT_EQ(suspects[1]["shape"]["grid"][0], 9);
  EXPECT_EQ(suspects[5]["kind"], "fill");
  EXPECT_EQ(suspects[5]["bytes"], 400);
}

TEST(Recording, AReusedHandleHasItsNewName) {
  expect_fault_is_seen(client("recording", "reuses_a_handle"), 2);
  for (const char* lookup : {"0", "1"}) {
    expect_fault_is_seen(client("recording", "reuses_a_handle_after_a_reset", {lookup}), 2);
  }
}

TEST(Recording, TheFirstFaultOutlivesHarmlessErrorsAndItsEchoes) {
  for (const char* code : {"719", "999"}) {
    Job job;
    const Output output =
        job.run(client("recording", "fails_among_other_errors"),
                {.env = {{"CUDASIM_FAULT", std::string("kernel=guilty,code=") + code},
                         {"GPUSHIM_TRACE_SIZE", "1M"}}});
    Json process = job.process();
    EXPECT_EQ(process["failure"]["code"].dump(), code);
    EXPECT_EQ(process["failure"]["call"], "cuStreamSynchronize");
    EXPECT_EQ(frame_in(process["failure"]["stack"]["native"], "fails_among")["line"],
              output.number("first") + 1);
    EXPECT_THAT(each(process["suspects"], "kernel"), ElementsAre("guilty"));
    EXPECT_EQ(std::ranges::count(output.err, '\n'), 2) << output.err;
    EXPECT_THAT(output.err, HasSubstr("gpushim report '" + job.trace_folder().string()));
  }
}

TEST(Recording, TheShimAsksABrokenContextNothing) {
  Job job;
  const Output output =
      job.run(client("recording", "links"),
              {.env = {{"CUDASIM_FAULT", "kernel=guilty"}, {"CUDASIM_LOG", "1"}}});
  const size_t fault = output.err.find("from cuCtxSynchronize");
  ASSERT_NE(fault, std::string::npos);
  EXPECT_THAT(output.err.substr(fault), testing::Not(HasSubstr("cudasim:")));
}

TEST(Recording, NotReadyAndARetriedAllocationAreNoFailure) {
  Job job;
  EXPECT_EQ(job.run(client("recording", "recovers"), {.ending = exits(1)}).err, "");
  EXPECT_EQ(job.process()["failure"], nullptr);
}

TEST(Recording, CountsAreExactAndLeaveOutTheShimsOwnCalls) {
  Job job;
  job.run(client("recording", "counts_on_many_threads"), {.env = {{"GPUSHIM_TRACE_SIZE", "1M"}}});
  EXPECT_EQ(job.process()["calls"], Json({{"cuInit", 1},
                                          {"cuDevicePrimaryCtxRetain", 1},
                                          {"cuModuleLoadData", 1},
                                          {"cuCtxSetCurrent", 80'001}}));
}

TEST(Recording, StacksCanBeKeptForFailuresAlone) {
  Job job;
  job.run(client("recording", "links"),
          {.env = {{"CUDASIM_FAULT", "kernel=guilty"}, {"GPUSHIM_STACKS", "failures"}}});
  Json process = job.process();
  EXPECT_THAT(process["suspects"][0]["stack"]["native"], IsEmpty());
  EXPECT_FALSE(frame_in(process["failure"]["stack"]["native"], "links").is_null());
}

TEST(Endings, SigkillAfterTenMillionLaunches) {
  skip_if_emulated("ten million launches take minutes under the emulator");
  Job job;
  job.run(client("recording", "is_killed_after_ten_million"), {.ending = dies_of(SIGKILL)});
  EXPECT_EQ(file_size(job.traces().at(0)), 16U << 20);
  Json process = job.process();
  EXPECT_EQ(process["ending"]["kind"], "vanished");
  EXPECT_EQ(process["calls"]["cuLaunchKernel"], 10'000'000);
  EXPECT_EQ(process["launches"], 10'000'000);
  EXPECT_THAT(each(process["kernels"], "kernel"), ElementsAre("busy", "the_last"));

  const std::string events = job.gpushim({"export", "--format", "jsonl"}).out;
  const size_t last_launch = events.rfind(R"({"type":"launch")");
  ASSERT_NE(last_launch, std::string::npos);
  EXPECT_THAT(events.substr(last_launch), HasSubstr("the_last"));
  EXPECT_GT(std::ranges::count(events, '\n'), 40'000);
}

TEST(Endings, ACrashKeepsItsSignalAndLine) {
  const auto check = [](const char* name, const std::string& scenario, int signal) {
    Job job;
    const Output output = job.run(client(name, scenario), {.ending = dies_of(signal)});
    Json process = job.process();
    EXPECT_EQ(process["ending"], Json({{"kind", "signalled"}, {"code", signal}}));
    EXPECT_EQ(frame_in(process["crash_stack"]["native"], scenario)["line"], output.number("crash"));
    EXPECT_THAT(each(process["kernels"], "kernel"), ElementsAre("last_kernel"));
  };
  check("endings", "aborts", SIGABRT);
  check("recording", "segfaults", SIGSEGV);
  check("endings", "calls_null", SIGSEGV);
  check("endings", "calls_unmapped", SIGSEGV);
}

TEST(Endings, AReturnToADamagedAddressIsGivenNoCaller) {
  Job job;
  job.run(client("endings", "returns_to_null"), {.ending = dies_of(SIGSEGV)});
  const Json frames = job.process()["crash_stack"]["native"];
  ASSERT_FALSE(frames.empty());
  EXPECT_EQ(frames.back()["module"], nullptr);
}

TEST(Endings, AnExitKeepsItsStatusWithOrWithoutHandlers) {
  for (const Command& command :
       {client("endings", "calls_exit", {"7"}), client("recording", "exits_at_once")}) {
    Job job;
    job.run(command, {.ending = exits(7)});
    EXPECT_EQ(job.process()["ending"], Json({{"kind", "exited"}, {"code", 7}}));
  }
}

TEST(Processes, ForkSpawnAndExecEachGetATraceInOneRun) {
  skip_if_emulated("the emulator cannot follow exec");
  Job job;
  job.run(client("recording", "has_descendants", {built("tests/clients/recording")}));
  Json report = job.report();
  std::vector<std::string> kernels;
  for (const Json& process : report["processes"]) {
    EXPECT_EQ(process["launches"], 1);
    kernels.push_back(process["kernels"][0]["kernel"]);
  }
  EXPECT_THAT(kernels, UnorderedElementsAre("forked", "spawned", "parent", "replacement"));
  EXPECT_EQ(report["verdict"]["cause"], "none");
}

TEST(Processes, AShellsChildrenShareARunWhereverTheyAre) {
  Job job;
  job.run({"bash", "-c", R"("$0" leaf one; mkdir sub; cd sub; "$0" leaf two; true)",
           built("tests/clients/recording")},
          {.env = {{"GPUSHIM_DIR", "here"}}});
  EXPECT_EQ(job.report({job.folder() / "here"})["processes"].size(), 2U);
}

TEST(Processes, OneThatNeverTouchesCudaLeavesNothing) {
  Job job;
  const Output output = job.run({"bash", "-c", "ls / > /dev/null; echo done"});
  EXPECT_EQ(output.out + output.err, "done\n");
  EXPECT_TRUE(!exists(job.trace_folder()) || is_empty(job.trace_folder()));
  EXPECT_TRUE(is_empty(job.folder()));
}

}  // namespace
}  // namespace e2e
