// The accounting, the limit, the headroom, growth, and the causes that are about memory.
#include <unistd.h>

#include <sstream>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr long long kMib = 1 << 20;
constexpr std::array kKinds = {"plain", "pitched", "managed", "array", "ordered", "physical"};

// The steps are those of tests/e2e/clients/memory.cpp.
Output run_steps(Job& job, const std::string& steps, Environment env = {}, int status = 0) {
  std::istringstream words(steps + " end");
  env["DNN_LIBRARY"] = built("tests/clients/dnn/libcudnn.so.9");
  env.emplace("DNN_SCRIPT", "allocate");
  return job.run(client("memory", "steps", {std::istream_iterator<std::string>(words), {}}),
                 {.env = env, .ending = exits(status)});
}

Json gpu(Job& job) { return job.process()["memory"][0]; }

// The verdict on a job that fails.
Json verdict_on(Job& job, const std::string& steps, Environment env = {}) {
  run_steps(job, steps, std::move(env), 1);
  return job.report()["verdict"];
}

std::string cause_of(const std::string& steps, Environment env = {}) {
  Job job;
  return verdict_on(job, steps, std::move(env))["cause"];
}

long long sum_of(const Json& holders, const char* member) {
  long long sum = 0;
  for (const Json& holder : holders) sum += holder.at(member).get<long long>();
  return sum;
}

// With one thread the order of events is known, so the peaks must agree too.
void expect_same_accounting(const Json& process, const Output& simulator, bool has_one_thread) {
  for (const int device : {0, 1}) {
    const Json& accounting = process["memory"][device];
    const long long live = simulator.number("live" + std::to_string(device));
    EXPECT_EQ(accounting["live_bytes"], live);
    EXPECT_EQ(sum_of(accounting["owners"], "live_bytes"), live);
    EXPECT_EQ(sum_of(accounting["sites"], "live_bytes"), live);
    EXPECT_EQ(accounting["series"].back()["live_bytes"], live);
    EXPECT_EQ(accounting["peak_bytes"], sum_of(accounting["sites"], "bytes_at_peak"));
    if (has_one_thread) {
      EXPECT_EQ(accounting["peak_bytes"], simulator.number("peak" + std::to_string(device)));
    }
  }
  EXPECT_EQ(process["pinned_host"]["live_bytes"], simulator.number("pinned"));
  EXPECT_EQ(process["address_space"]["live_bytes"], simulator.number("reserved"));
}

TEST(MemoryAccounting, AgreeWithTheSimulatorsAfterRandomCalls) {
  constexpr int kRounds = 4;
  // On the small GPUs many requests fail.
  for (const auto& [seed, threads, gpu_mib] :
       {std::tuple("1", "1", "16384"), {"2", "4", "16384"}, {"3", "4", "300"}}) {
    SCOPED_TRACE(std::string("seed ") + seed);
    Job job;
    Child child =
        job.start(client("memory_random", "rounds", {seed, threads, std::to_string(kRounds)}),
                  {.env = {{"CUDASIM_DEVICES", "2"}, {"CUDASIM_MEMORY_MIB", gpu_mib}}});
    for (int round = 0; round <= kRounds; ++round) {
      const Output simulator = child.wait_for();
      EXPECT_EQ(simulator.number("live0") == 0, round == kRounds);
      expect_same_accounting(job.process(), simulator, threads == std::string("1"));
      child.resume();
    }
    child.finish();
  }
}

TEST(MemoryAccounting, NameTheHoldersAtThePeakAndAtTheFailure) {
  Job job;
  const Output output =
      run_steps(job, "start pool=1000 plain=9000 free managed=8000 plain=8000", {}, 1);
  const Json accounting = gpu(job);
  EXPECT_THAT(each(accounting["owners"], "owner"), ElementsAre("memory", "XLA"));
  EXPECT_EQ(accounting["owners"][0]["bytes_at_peak"], 9000 * kMib);
  EXPECT_EQ(accounting["owners"][0]["bytes_at_failure"], 8000 * kMib);
  EXPECT_THAT(each(accounting["sites"], "kind"), ElementsAre("device", "device", "managed"));
  EXPECT_EQ(accounting["sites"][0]["bytes_at_failure"], 0);
  EXPECT_EQ(frame_in(accounting["sites"][0]["stack"]["native"], "take_step")["line"],
            output.number("plain"));
  EXPECT_THAT(job.text(), HasSubstr("memory.cpp:" + std::to_string(output.number("managed"))));
}

TEST(MemoryAccounting, AccountForTheWholeGpu) {
  Job job;
  run_steps(job, "start plain=1000 cache ordered=200 free figures",
            {{"CUDASIM_CONTEXT_MIB", "300"}, {"CUDASIM_OTHERS_MIB", "2000"}});
  const Json accounting = gpu(job);
  EXPECT_EQ(accounting["at_first_context"]["unattributed_bytes"], 2300 * kMib);
  EXPECT_EQ(accounting["latest"]["live_bytes"], 1000 * kMib);
  EXPECT_EQ(accounting["latest"]["unattributed_bytes"], 2500 * kMib);
  EXPECT_EQ(accounting["latest"]["free_bytes"], (16384 - 3500) * kMib);
}

TEST(MemoryAccounting, LeaveOutAGraphsMemoryAndLeaveACaptureAlone) {
  Job job;
  job.run(client("memory", "capture"), {.env = {{"GPUSHIM_HEADROOM", "1G"}}});
  EXPECT_EQ(gpu(job)["peak_bytes"], 64 * kMib);
  EXPECT_EQ(gpu(job)["refused"]["headroom"], 1);
}

TEST(MemoryLimit, HoldsToTheByteForEveryKind) {
  for (const std::string kind : kKinds) {
    SCOPED_TRACE(kind);
    Job job;
    // NOLINTNEXTLINE(performance-inefficient-string-concatenation)
    run_steps(job, "start pinned=2000 plain=24 !" + kind + "=1002 " + kind + "=1000 !plain=1",
              {{"GPUSHIM_LIMIT", "1G"}});
    EXPECT_EQ(gpu(job)["refused"]["limit"], 2);
    EXPECT_THAT(each(job.process()["errors"], "refused_by"), Contains("limit"));
  }
}

TEST(MemoryLimit, ShowsInTheFiguresThatProgramsSizeThemselvesBy) {
  Job job;
  const Output quarter = run_steps(job, "start plain=1000 figures", {{"GPUSHIM_LIMIT", "25%"}});
  EXPECT_EQ(quarter.number("free_mib"), 3096);
  EXPECT_EQ(quarter.number("total_mib"), 4096);
  EXPECT_EQ(quarter.number("device_mib"), 4096);
  const Output crowded = run_steps(job, "start plain=1000 figures",
                                   {{"GPUSHIM_LIMIT", "100G"}, {"CUDASIM_OTHERS_MIB", "15000"}});
  EXPECT_EQ(crowded.number("free_mib"), 384);
  EXPECT_EQ(crowded.number("total_mib"), 16384);
}

TEST(MemoryLimit, HoldsWhileThreadsRaceAsTheHeadroomDoes) {
  for (const auto& [variable, value] :
       {std::pair("GPUSHIM_LIMIT", "1G"), {"GPUSHIM_HEADROOM", "15G"}}) {
    SCOPED_TRACE(variable);
    Job job;
    const Output output = job.run(client("memory", "race"), {.env = {{variable, value}}});
    EXPECT_EQ(output.number("peak_mib"), 1024);
    EXPECT_EQ(output.number("free_mib"), 1024);
  }
}

TEST(MemoryLimit, HoldsWithNoTrace) {
  Job job;
  const Output output =
      run_steps(job, "start plain=1000 !plain=100 free plain=1024",
                {{"GPUSHIM_LIMIT", "1G"}, {"GPUSHIM_DIR", job.write("file", "") / "traces"}});
  EXPECT_THAT(output.err, HasSubstr("not recording this job"));
}

TEST(MemoryLimit, HoldsWithAFullTrace) {
  Job job;
  const Output output = job.run(client("memory", "many_stacks"),
                                {.env = {{"GPUSHIM_LIMIT", "4G"}, {"GPUSHIM_TRACE_SIZE", "1M"}}});
  EXPECT_EQ(output.number("blocks"), 4096);
  EXPECT_EQ(sum_of(gpu(job)["owners"], "live_bytes"), 4096 * kMib);
  EXPECT_EQ(gpu(job)["sites"][0]["stack"]["dropped"], true);
}

TEST(MemoryHeadroom, IsKeptFromEveryKindAndFromTheFreeFigure) {
  for (const std::string kind : kKinds) {
    SCOPED_TRACE(kind);
    Job job;
    const Output output =
        // NOLINTNEXTLINE(performance-inefficient-string-concatenation)
        run_steps(job, "start !" + kind + "=1002 figures " + kind + "=1000",
                  {{"GPUSHIM_HEADROOM", "384M"}, {"CUDASIM_OTHERS_MIB", "15000"}});
    EXPECT_EQ(output.number("free_mib"), 1000);
    EXPECT_EQ(gpu(job)["refused"]["headroom"], 1);
  }
}

TEST(MemoryHeadroom, LetsAPoolReuseItsCache) {
  Job job;
  run_steps(job, "start cache ordered=15360 free ordered=15360 free !ordered=15362",
            {{"GPUSHIM_HEADROOM", "1G"}});
}

TEST(MemoryHeadroom, IsThereForALibrarysHandleAlone) {
  Job job;
  run_steps(job, "start !pool=16384 pool=15360 !plain=64 handle !plain=1",
            {{"GPUSHIM_HEADROOM", "1G"}});
  EXPECT_EQ(gpu(job)["peak_bytes"], (15360 + 64) * kMib);
}

TEST(MemoryGrowth, NeverRefusesOnSizeAlone) {
  for (const char* mode : {"auto", "on", "strict", "off"}) {
    Job job;
    run_steps(job, "start plain=12288", {{"GPUSHIM_GROWTH", mode}});
    EXPECT_EQ(gpu(job)["peak_bytes"], 12288 * kMib) << mode;
    EXPECT_EQ(job.report()["warnings"], Json::array()) << mode;
  }
}

TEST(MemoryGrowth, StrictSaysWhenItCannotTellThatAPoolRetries) {
  Job job;
  run_steps(job, "start pool=12288", {{"GPUSHIM_GROWTH", "strict"}});
  EXPECT_THAT(job.report()["warnings"].dump(), HasSubstr("acted as \\\"on\\\" for XLA"));
}

const Environment kGrowthOn = {{"GPUSHIM_GROWTH", "on"}};

TEST(MemoryGrowth, ReportsAGrabButNotALargeFirstArray) {
  Job grab;
  run_steps(grab, "start pool=12288", kGrowthOn);
  EXPECT_EQ(gpu(grab)["sites"][0]["grabbed_bytes"], 12288 * kMib);
  EXPECT_THAT(grab.report()["warnings"].dump(), HasSubstr("strict"));
  Job array;
  run_steps(array, "xla start pool=12288", kGrowthOn);
  EXPECT_EQ(array.report()["warnings"], Json::array());
  Job by_default;
  run_steps(by_default, "start pool=12288");
  EXPECT_EQ(by_default.report()["warnings"], Json::array());
}

TEST(MemoryGrowth, ChangesOnlyXlasPreallocatingPoolAndKeepsItsCap) {
  const auto options = [](const char* step, const char* mode) {
    Job job;
    return run_steps(job, step, {{"GPUSHIM_GROWTH", mode}}).out;
  };
  EXPECT_EQ(options("xla", "on"), "preallocate:false allocator:default memory_fraction:1 ");
  EXPECT_EQ(options("xla_preallocating", "strict"),
            "preallocate:false allocator:bfc memory_fraction:1 ");
  EXPECT_EQ(options("xla", "auto"), options("xla", "off"));
  EXPECT_EQ(options("xla_async", "on"), options("xla_async", "off"));
  EXPECT_EQ(options("xla_growing", "on"), options("xla_growing", "off"));
}

TEST(MemoryGrowth, OverridesTensorFlowsVariableOnlyWhenAsked) {
  const auto seen = [](Environment env) {
    Job job;
    env["TF_FORCE_GPU_ALLOW_GROWTH"] = "false";
    return run_steps(job, "tensorflow", env).out;
  };
  EXPECT_EQ(seen(kGrowthOn), "true\n");
  EXPECT_EQ(seen({}), "false\n");
  EXPECT_EQ(seen({{"GPUSHIM_GROWTH", "on"}, {"GPUSHIM_DISABLE", "1"}}), "false\n");
  EXPECT_EQ(seen({{"GPUSHIM_GROWTH", "on"}, {"TF_GPU_ALLOCATOR", "cuda_malloc_async"}}), "false\n");
}

TEST(MemoryGrowth, LeavesTheEnvironmentToTheUser) {
  for (const char* mode : {"auto", "on", "strict", "off"}) {
    Job job;
    const char* script =
        "env | grep -c 'TF_FORCE\\|XLA_'; "
        "GPUSHIM_GROWTH=off TF_FORCE_GPU_ALLOW_GROWTH=true env | grep TF_FORCE";
    EXPECT_EQ(job.run({"sh", "-c", script}, {.env = {{"GPUSHIM_GROWTH", mode}}}).out,
              "0\nTF_FORCE_GPU_ALLOW_GROWTH=true\n");
  }
}

TEST(MemoryCause, OutOfMemory) {
  Job job;
  const Json verdict = verdict_on(job, "start plain=15000 plain=2048");
  EXPECT_EQ(verdict["cause"], "out-of-memory");
  EXPECT_THAT(verdict["summary"].dump(), HasSubstr("2.0 GiB"));
  EXPECT_THAT(verdict["evidence"].dump(), HasSubstr("1.4 GiB free"));
  EXPECT_EQ(cause_of("start plain=20000", {{"CUDASIM_OTHERS_MIB", "12000"}}), "out-of-memory");
  EXPECT_EQ(cause_of("start cache ordered=15000 free plain=2000"), "out-of-memory");
}

TEST(MemoryCause, NotOutOfMemoryIfItWasRetriedOrThereWasRoom) {
  EXPECT_EQ(cause_of("start plain=15000 !plain=2000 free plain=2000 fail"), "framework-error");
  EXPECT_EQ(
      cause_of("start plain=9000 plain=100", {{"CUDASIM_FAIL", "call=cuMemAlloc,code=2,nth=2"}}),
      "unknown");
}

TEST(MemoryCause, LimitReached) {
  for (const auto& [variable, value] :
       {std::pair("GPUSHIM_LIMIT", "2G"), {"GPUSHIM_HEADROOM", "14G"}}) {
    Job job;
    const Json verdict = verdict_on(job, "start plain=2000 plain=100", {{variable, value}});
    EXPECT_EQ(verdict["cause"], "limit-reached");
    EXPECT_THAT(verdict["summary"].dump(), HasSubstr(variable));
    // The driver was not asked, and the shim's own questions to it are not the job's.
    EXPECT_EQ(job.process()["failure"]["driver_log"], nullptr);
  }
  EXPECT_EQ(cause_of("start pool=2040 handle", {{"GPUSHIM_LIMIT", "2G"}}), "limit-reached");
}

TEST(MemoryCause, NotTheLimitIfTheGpuHadNoRoomEither) {
  EXPECT_EQ(cause_of("start plain=20000", {{"GPUSHIM_LIMIT", "2G"}}), "out-of-memory");
  EXPECT_EQ(
      cause_of("start plain=1000", {{"GPUSHIM_LIMIT", "2G"}, {"CUDASIM_OTHERS_MIB", "16000"}}),
      "other-process");
}

Environment with_nvml(Job& job, Environment env) {
  job.write("nvml/libnvidia-ml.so.1", read_file(built("tests/clients") / "libmemory_host.so"));
  env["LD_LIBRARY_PATH"] = built("sim").string() + ":" + (job.folder() / "nvml").string();
  return env;
}

TEST(MemoryCause, OtherProcess) {
  const std::string holder = std::to_string(getpid());
  for (const char* steps : {"start plain=100 plain=2000", "context"}) {
    SCOPED_TRACE(steps);
    Job job;
    const Json verdict = verdict_on(
        job, steps,
        with_nvml(job, {{"CUDASIM_OTHERS_MIB", "16000"},
                        {"CUDASIM_CONTEXT_MIB", steps == std::string("context") ? "400" : "200"},
                        {"NVML_HOLDER", holder}}));
    EXPECT_EQ(verdict["cause"], "other-process");
    EXPECT_THAT(verdict["evidence"].dump(), HasSubstr("pid " + holder + " ("));
  }
}

Json verdict_after_asking(const std::string& then, const std::string& others_mib) {
  const std::string script = R"(import ctypes, sys
cuda, context, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_size_t()
cuda.cuInit(0), cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0)
cuda.cuMemGetInfo_v2(ctypes.byref(size), ctypes.byref(ctypes.c_size_t()))
)";
  Job job;
  job.run({"python3", "-c", script + then},
          {.env = with_nvml(job, {{"CUDASIM_OTHERS_MIB", others_mib},
                                  {"NVML_HOLDER", std::to_string(getpid())},
                                  {"NVML_OWN_MIB", "0"}}),
           .ending = exits(1)});
  return job.report()["verdict"];
}

TEST(MemoryCause, OtherProcessIfItGivesUpAfterAskingWhatIsFree) {
  const std::string raise = "raise ValueError('not enough free memory')";
  const Json raised = verdict_after_asking(raise, "6144");
  EXPECT_EQ(raised["cause"], "other-process");
  EXPECT_THAT(raised["evidence"].dump(), HasSubstr("pid " + std::to_string(getpid()) + " ("));
  const Json silent = verdict_after_asking("sys.exit(1)", "6144");
  EXPECT_EQ(silent["cause"], "other-process");
  EXPECT_EQ(silent["confidence"], "possible");

  EXPECT_EQ(verdict_after_asking(raise, "0")["cause"], "framework-error");
  EXPECT_EQ(verdict_after_asking("raise ValueError('no such model')", "6144")["cause"],
            "framework-error");
  EXPECT_EQ(verdict_after_asking("cuda.cuMemAlloc_v2(ctypes.byref(size), 1 << 20); sys.exit(1)",
                                 "6144")["cause"],
            "framework-error");
}

TEST(MemoryCause, NotAnotherProcessIfTheUnseenBytesAreItsOwn) {
  Job job;
  EXPECT_NE(verdict_on(job, "start plain=2000",
                       with_nvml(job, {{"CUDASIM_CONTEXT_MIB", "15000"},
                                       {"NVML_OWN_MIB", "15000"}}))["cause"],
            "other-process");
  EXPECT_EQ(cause_of("start plain=11000 plain=2000", {{"CUDASIM_OTHERS_MIB", "5000"}}),
            "out-of-memory");
}

TEST(MemoryCause, PoolStarvedLibrary) {
  // The second library fails with no call to the driver that the shim can see.
  for (const char* script : {"allocate", "status=4000"}) {
    Job job;
    const Json verdict = verdict_on(job, "start pool=16350 handle",
                                    {{"DNN_SCRIPT", script}, {"GPUSHIM_GROWTH", "off"}});
    EXPECT_EQ(verdict["cause"], "pool-starved-library") << script;
    EXPECT_THAT(verdict["summary"].dump(), HasSubstr("XLA had reserved"));
    EXPECT_THAT(verdict["advice"].dump(), HasSubstr("--growth on"));
  }
}

TEST(MemoryCause, NotAStarvedLibraryIfMemoryWasFreeOrHeldElsewhere) {
  EXPECT_EQ(cause_of("start pool=12288 handle", {{"DNN_SCRIPT", "status=4000"}}), "unknown");
  EXPECT_EQ(cause_of("start pool=350 handle", {{"CUDASIM_OTHERS_MIB", "16000"}}), "other-process");
}

constexpr const char* kRegions = "start pool=2 pool=128 pool=4096 pool=8192 ";

TEST(MemoryCause, GrowthFragmented) {
  Job job;
  const Json verdict = verdict_on(job, std::string("xla ") + kRegions + "pool=5000", kGrowthOn);
  EXPECT_EQ(verdict["cause"], "growth-fragmented");
  EXPECT_THAT(verdict["summary"].dump(), HasSubstr("4 pieces"));
  EXPECT_THAT(verdict["advice"].dump(), HasSubstr("--growth strict"));
  EXPECT_THAT(verdict["advice"].dump(), HasSubstr("--growth off"));
}

TEST(MemoryCause, NotGrowthUnlessTheShimChoseItAndThePoolAsked) {
  const std::string regions = kRegions;
  EXPECT_EQ(cause_of("xla " + regions + "pool=5000"), "out-of-memory");
  EXPECT_EQ(cause_of("xla_growing " + regions + "pool=5000", kGrowthOn), "out-of-memory");
  EXPECT_EQ(cause_of("xla " + regions + "plain=5000", kGrowthOn), "out-of-memory");
  EXPECT_EQ(cause_of("xla " + regions + "pool=50000", kGrowthOn), "out-of-memory");
}

TEST(MemoryCause, PinnedHostMemory) {
  const Environment refusing = {{"CUDASIM_FAIL", "call=cuMemHostAlloc,code=2,nth=2"}};
  Job job;
  const Json verdict = verdict_on(job, "start plain=16384 pinned=100 pinned=300", refusing);
  EXPECT_EQ(verdict["cause"], "pinned-host-memory");
  EXPECT_THAT(verdict["summary"].dump(), HasSubstr("100.0 MiB pinned"));
  EXPECT_EQ(cause_of("start pinned=100 plain=16384 plain=1", refusing), "out-of-memory");
}

// A board with 8 GiB between its CPU and its GPU.
Json verdict_on_board(const std::string& steps, int available_mib, Environment env) {
  Job job;
  env["HOST_MEMINFO"] = job.write(
      "meminfo", "MemTotal:        8388608 kB\nMemFree:           50000 kB\nMemAvailable:   " +
                     std::to_string(available_mib * 1024) + " kB\n");
  env["LD_PRELOAD"] =
      built("libgpushim.so").string() + " " + built("tests/clients/libmemory_host.so").string();
  env["CUDASIM_MEMORY_MIB"] = "8192";
  env.emplace("CUDASIM_INTEGRATED", "1");
  return verdict_on(job, steps, env);
}

const Environment kSyncFails = {{"CUDASIM_FAULT", "kernel=work,code=999"}};

TEST(MemoryCause, SharedMemoryPressure) {
  const Json verdict = verdict_on_board("start pool=6000 work", 90, kSyncFails);
  EXPECT_EQ(verdict["cause"], "shared-memory-pressure");
  EXPECT_THAT(verdict["summary"].dump(), HasSubstr("90.0 MiB of 8.0 GiB"));
  EXPECT_THAT(verdict["summary"].dump(), HasSubstr("cuCtxSynchronize"));
  EXPECT_EQ(verdict_on_board("start plain=1000", 600, {{"CUDASIM_OTHERS_MIB", "7600"}})["cause"],
            "shared-memory-pressure");
}

TEST(MemoryCause, NotSharedMemoryIfTheHostHadPlentyOrTheGpuHasItsOwn) {
  EXPECT_EQ(verdict_on_board("start pool=1000 work", 5000, kSyncFails)["cause"], "unknown");
  Environment discrete = kSyncFails;
  discrete["CUDASIM_INTEGRATED"] = "0";
  EXPECT_EQ(verdict_on_board("start pool=6000 work", 90, discrete)["cause"], "unknown");
  EXPECT_EQ(verdict_on_board("start work", 90, {{"CUDASIM_FAULT", "kernel=work"}})["cause"],
            "kernel-fault");
}

}  // namespace
}  // namespace e2e
