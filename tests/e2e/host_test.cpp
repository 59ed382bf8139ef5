// The host is unharmed: a program does with the shim what it does without it.
#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

const Environment kFault = {{"CUDASIM_FAULT", "kernel=bad"}};

std::string shim() { return built("libgpushim.so"); }
std::string library(const std::string& name) { return built("tests/clients") / name; }

// Both runs must end as the options say. Returns the one under the shim.
Output expect_same_output(Job& job, const Command& command, const Options& options = {}) {
  Options bare = options;
  bare.env["LD_PRELOAD"] = std::nullopt;
  const Output without = job.run(command, bare);
  Output with = job.run(command, options);
  EXPECT_EQ(with.out, without.out);
  if (!options.env.contains("CUDASIM_FAULT")) {
    EXPECT_EQ(with.err, without.err);
  }
  return with;
}

std::string second_copy(const Job& job) {
  fs::copy(shim(), job.folder());
  fs::create_directory_symlink(built("gpushim-libs"), job.folder() / "gpushim-libs");
  return job.folder() / "libgpushim.so";
}

TEST(HostThreads, AreCountedExactlyInEveryMode) {
  for (const char* blame : {"window", "markers", "sync"}) {
    Job job;
    EXPECT_EQ(job.run(client("host", "busy_threads"), {.env = {{"GPUSHIM_BLAME", blame}}}).err, "");
    EXPECT_EQ(job.process()["calls"]["cuLaunchKernel"], 4 * 200 * 3) << blame;
  }
}

// The smallest trace has two rows of counts.
TEST(HostThreads, AreCountedExactlyWhenTheyShareARow) {
  Job job;
  job.run(client("host", "many_queries"), {.env = {{"GPUSHIM_TRACE_SIZE", "1MiB"}}});
  EXPECT_EQ(job.process()["calls"]["cuCtxGetDevice"], 4 * 100'000);
}

// Its key is that of an empty slot among the known launches.
TEST(HostCalls, MayLaunchNothingFirst) {
  Job job;
  expect_same_output(job, client("host", "launches_nothing"),
                     {.env = {{"GPUSHIM_STACKS", "failures"}}});
}

TEST(HostThreads, MayAllMakeTheFirstCall) {
  Job job;
  EXPECT_EQ(job.run(client("host", "threads_start_at_once")).err, "");
  EXPECT_EQ(job.process()["calls"]["cuInit"], 8);
}

TEST(HostThreads, AnnounceOneFaultOnce) {
  Job job;
  const Output output = job.run(client("host", "threads_meet_one_fault"),
                                {.env = {{"CUDASIM_FAULT", "kernel=work,nth=500"}}});
  EXPECT_THAT(output.err, HasSubstr("the GPU reported"));
  EXPECT_EQ(output.err.find("the GPU reported"), output.err.rfind("the GPU reported"));
  EXPECT_EQ(job.process()["failure"]["code"], 700);
}

TEST(HostThreads, MayLaunchWhileAnotherForks) {
  Job job;
  const Options small = {.env = {{"GPUSHIM_TRACE_SIZE", "1M"}}};
  EXPECT_EQ(job.run(client("host", "forks_while_launching", {"60"}), small).err, "");
  EXPECT_EQ(job.traces().size(), 61);
}

TEST(HostThreads, MayComeAndGoInThousands) {
  Job job;
  const Output output = job.run(client("host", "short_lived_threads", {"3000"}));
  // A thread's state takes over 16 KiB, so keeping them would cost 24 MiB.
  EXPECT_LT(output.number("growth_kib"), 12 << 10);
  EXPECT_EQ(job.process()["calls"]["cuLaunchKernel"], 3000);
  EXPECT_THAT(job.report()["warnings"], testing::IsEmpty());
}

TEST(Host, MayUseTheSmallestStack) {
  Job job;
  const Output output = expect_same_output(job, client("host", "smallest_stack"), {.env = kFault});
  EXPECT_THAT(each(job.process()["suspects"].back()["stack"]["native"], "line"),
              testing::Contains(std::to_string(output.number("guilty"))));
}

TEST(Host, IsNotCancelledInsideTheShim) {
  Job job;
  expect_same_output(job, client("host", "cancelled_thread"), {.env = kFault});
  EXPECT_EQ(job.process()["failure"]["code"], 700);
}

TEST(Host, MayCallFromDestructorsAndExitHandlers) {
  Job job;
  expect_same_output(job, client("host", "calls_while_ending"));
  EXPECT_EQ(job.process()["calls"]["cuLaunchKernel"], 3);
}

TEST(Host, MayExitWhileThreadsLaunch) {
  Job job;
  expect_same_output(job, client("host", "exits_while_threads_launch"), {.ending = exits(7)});
}

TEST(Host, KeepsItsErrnoUmaskDescriptorsAndSignals) {
  Job job;
  const Output output = expect_same_output(job, client("host", "shows_its_state"), {.env = kFault});
  EXPECT_EQ(output.number("errno"), EDOM);
}

TEST(Host, KeepsClosedStandardDescriptorsFree) {
  Job job;
  job.run(client("host", "starts_with_no_descriptors"));
  EXPECT_EQ(job.process()["calls"]["cuLaunchKernel"], 1);
}

TEST(Host, KeepsFilesThatReuseDescriptors) {
  Job job;
  job.run(client("host", "reuses_every_descriptor"), {.env = kFault});
  EXPECT_EQ(read_file(job.folder() / "c"), "mine");
  EXPECT_EQ(job.process()["failure"]["code"], 700);
}

TEST(Host, MayThrowAroundAndThroughCalls) {
  Job job;
  EXPECT_EQ(expect_same_output(job, client("host", "throws_around_calls")).number("caught"), 2);
  fs::copy(library("libhost_driver.so"), job.folder() / "libcuda.so.1");
  const Command throwing = client("host_loader", "driver_throws", {"./libcuda.so.1"});
  EXPECT_EQ(expect_same_output(job, throwing).number("caught"), 5);
}

TEST(HostSignals, TruncatedTraceIsSurvivedWithTheLimitIntact) {
  for (const std::string handler : {"never", "before", "after"}) {
    SCOPED_TRACE(handler);
    Job job;
    Child child = job.start(client("host", "loses_its_trace", {handler}),
                            {.env = {{"CUDASIM_FAULT", "kernel=bad"}, {"GPUSHIM_LIMIT", "1G"}},
                             .ending = handler == "never" ? dies_of(SIGBUS) : exits(42)});
    child.wait_for();
    fs::resize_file(job.traces().at(0), 0);
    child.resume();
    const Output output = child.finish();
    EXPECT_THAT(output.err, HasSubstr("no longer recording"));
    EXPECT_THAT(output.err, HasSubstr("the GPU reported"));
    EXPECT_EQ(output.number("over_limit"), 2);
  }
}

TEST(HostSignals, TruncatedTraceIsSurvivedWithSigbusBlockedOrIgnored) {
  for (const std::string how : {"blocks_before", "blocks_after", "ignores"}) {
    SCOPED_TRACE(how);
    Job job;
    Child child = job.start(client("host", "loses_its_trace_without_sigbus", {how}));
    child.wait_for();
    fs::resize_file(job.traces().at(0), 0);
    child.resume();
    const Output output = child.finish();
    EXPECT_THAT(output.err, HasSubstr("no longer recording"));
    EXPECT_EQ(output.number("pending"), how != "ignores");
    EXPECT_EQ(output.number("blocked"), how != "ignores");
  }
}

TEST(HostLoader, LeavesALibraryItsVariablesThatAreNamedAsTheDriversFunctions) {
  for (const Command& command : {Command{library("pointer_user"), library("libpointer_loader.so")},
                                 Command{library("pointer_linked")}}) {
    Job job;
    const std::string bare = job.run(command, {.shim = false}).out;
    EXPECT_THAT(bare, HasSubstr("devices=1"));
    EXPECT_EQ(job.run(command).out, bare);
    EXPECT_EQ(job.process()["calls"]["cuDeviceGetCount"], 1);
  }
}

TEST(HostSignals, RuntimeFindsNoHandlerToChainTo) {
  Job job;
  const Output output = expect_same_output(job, client("host", "chains_to_earlier_handler"),
                                           {.ending = dies_of(SIGABRT)});
  EXPECT_EQ(output.number("crash_log"), 1);
}

TEST(HostSignals, CrashIsRecordedAfterTheProgramsOwnHandler) {
  Job job;
  job.run(client("host", "handles_then_raises"), {.ending = dies_of(SIGSEGV)});
  EXPECT_EQ(job.process()["ending"]["code"], SIGSEGV);
}

TEST(HostSignals, OneShotHandlerRunsOnce) {
  Job job;
  const Output output = expect_same_output(job, client("host", "handles_bus_error_once"),
                                           {.ending = dies_of(SIGBUS)});
  EXPECT_EQ(output.out, "handled=1\n");
}

TEST(HostLoader, AnswersAsWithoutTheShim) {
  Job job;
  const Output output = expect_same_output(job, client("host_loader", "asks_the_loader"));
  EXPECT_EQ(output.number("next_is_behind_plugin"), 1);
}

TEST(HostLoader, KeepsAPendingError) {
  Job job;
  EXPECT_THAT(expect_same_output(job, client("host_loader", "keeps_an_error_pending")).out,
              HasSubstr("libabsent.so: cannot open"));
}

TEST(HostLoader, ConstructorMayWaitForAThreadThatLaunches) {
  Job job;
  expect_same_output(job, client("host_loader", "loads_plugin"));
  EXPECT_THAT(each(job.process()["kernels"], "kernel"),
              testing::UnorderedElementsAre("in_constructor", "work", "in_destructor"));
}

TEST(HostLoader, LibraryMayCallBeforeTheShimsConstructor) {
  Job job;
  const std::string preloads = shim() + ":" + library("libhost_plugin.so");
  job.run(client("endings", "returns"), {.env = {{"LD_PRELOAD", preloads}}});
  EXPECT_THAT(each(job.process()["kernels"], "kernel"), testing::Contains("in_constructor"));
}

TEST(HostLoader, DriverMayBeUnloadedAndLoadedAgain) {
  Job job;
  for (const char* name : {"libcuda.so.1", "a.so", "b.so", "c.so"}) {
    fs::copy(library("libhost_driver.so"), job.folder() / name);
  }
  expect_same_output(job, client("host_loader", "reloads_driver",
                                 {"./libcuda.so.1", "./a.so", "./b.so", "./c.so"}));
  EXPECT_EQ(job.process()["calls"]["cuInit"], 3);
}

TEST(HostPreloads, AnotherWorksOnEitherSide) {
  const std::string other = library("libhost_preload.so");
  for (const std::string& preloads : {shim() + ":" + other, other + ":" + shim()}) {
    SCOPED_TRACE(preloads);
    Job job;
    const Output output =
        job.run(client("endings", "returns"), {.env = {{"LD_PRELOAD", preloads}}});
    EXPECT_EQ(output.out + output.err, "other preload\n");
    EXPECT_EQ(job.process()["calls"]["cuInit"], 1);
  }
}

TEST(HostPreloads, TheShimTwiceActsOnce) {
  for (const bool is_another_file : {false, true}) {
    SCOPED_TRACE(is_another_file);
    Job job;
    const Options twice = {
        .env = {{"LD_PRELOAD", shim() + ":" + (is_another_file ? second_copy(job) : shim())}}};
    expect_same_output(job, client("host_loader", "asks_the_loader"), twice);
    EXPECT_EQ(job.process()["calls"]["cuInit"], 2);
    fs::remove_all(job.trace_folder());
    expect_same_output(job, client("host", "throws_around_calls"), twice);
    EXPECT_EQ(job.process()["calls"]["cuLaunchKernel"], 6);
  }
}

}  // namespace
}  // namespace e2e
