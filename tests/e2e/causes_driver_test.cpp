// The causes that the driver's own errors show, each beside a look-alike. The client is "causes".
#include <unistd.h>

#include <csignal>

#include "tests/e2e/causes.h"

namespace e2e {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Environment failing(const std::string& call, int code, Environment more = {}) {
  more["CUDASIM_FAIL"] = "call=" + call + ",code=" + std::to_string(code);
  return more;
}

Environment faulting(int code, Environment more = {}) {
  more["CUDASIM_FAULT"] = "kernel=bad,code=" + std::to_string(code);
  return more;
}

TEST_F(Causes, NoneAfterAnErrorThatWasRecoveredFrom) {
  const Finding found = diagnose("start ?allocate=99999 allocate=1 launch=a sync", {}, exits(0));
  EXPECT_EQ(found.cause, "none");
  EXPECT_EQ(found.warnings, "");
  EXPECT_EQ(diagnose("start launch=bad ?sync", faulting(700), exits(0)).cause, "kernel-fault");
}

TEST_F(Causes, ACaptureIsBlamedOnTheFirstCallThatSpoiltIt) {
  Finding found = diagnose("start capture ?wait_for_capture end_capture");
  EXPECT_EQ(found.cause, "graph-capture");
  EXPECT_THAT(found.facts,
              AllOf(HasSubstr("synchronized with the GPU"), HasSubstr(line("capture", 1))));
  found = diagnose("start capture end_capture capture allocate=1");
  EXPECT_THAT(found.facts, AllOf(HasSubstr("allocated memory"), HasSubstr(line("capture", 1))));
  EXPECT_EQ(diagnose("start capture end_capture fail").cause, "framework-error");
}

TEST_F(Causes, AnXidIsBlamedOnlyIfItIsTheHardwaresAndThisGpus) {
  skip_if_emulated("it preloads a second library");
  const Environment preload = {
      {"LD_PRELOAD",
       built("libgpushim.so").string() + ':' + built("tests/clients/libkernel_log.so").string()}};
  const auto log = [&](const std::string& xid) {
    job.write("kmsg", "4,9,999999999999999,-;NVRM: Xid (PCI:0000:" + xid + ", pid=1\n");
  };
  log("10:00): 79");
  const Finding found = diagnose("start launch=bad sync", faulting(719, preload));
  EXPECT_EQ(found.cause, "hardware");
  EXPECT_THAT(found.advice, HasSubstr("power"));
  EXPECT_EQ(diagnose("init", failing("cuInit", 999, preload)).cause, "hardware");
  EXPECT_EQ(diagnose("start fail", preload).cause, "framework-error");
  for (const char* other : {"20:00): 79", "10:00): 13"}) {
    log(other);
    EXPECT_EQ(diagnose("start launch=bad sync", faulting(719, preload)).cause, "kernel-fault");
  }
}

TEST_F(Causes, AnOrdinalIsSetBesideTheVisibleDevices) {
  const Finding found =
      diagnose("init device=3", {{"CUDASIM_DEVICES", "2"}, {"CUDA_VISIBLE_DEVICES", "2,3"}});
  EXPECT_EQ(found.cause, "invalid-device");
  EXPECT_THAT(found.facts, HasSubstr("sees 2 GPUs, numbered 0 to 1, but asked for number 3"));
  EXPECT_THAT(found.advice, HasSubstr("GPU 3 is cuda:1"));
  EXPECT_EQ(diagnose("start", failing("cuDevicePrimaryCtxRetain", 101)).cause, "unknown");
}

TEST_F(Causes, AGpuThatRefusesIsCalledExclusiveOnlyIfItIs) {
  Finding found =
      diagnose("start", failing("cuDevicePrimaryCtxRetain", 46, {{"CUDASIM_COMPUTE_MODE", "3"}}));
  EXPECT_EQ(found.cause, "device-unavailable");
  EXPECT_THAT(found.facts, HasSubstr("exclusive compute mode"));
  found = diagnose("start", failing("cuDevicePrimaryCtxRetain", 46));
  EXPECT_THAT(found.ruled_out, HasSubstr("Not exclusive compute mode"));
  found = diagnose("init", failing("cuInit", 805, {{"CUDA_MPS_PIPE_DIRECTORY", "/run/mps"}}));
  EXPECT_THAT(found.facts, HasSubstr("/run/mps"));
  EXPECT_EQ(diagnose("init", failing("cuInit", 802)).cause, "fabric-manager");
}

TEST_F(Causes, ASlurmJobIsToldToAskForAGpuOnlyIfItHasNone) {
  Environment slurm = {{"SLURM_JOB_ID", "7"}};
  EXPECT_THAT(diagnose("init", failing("cuInit", 100, slurm)).advice, HasSubstr("--gpus=1"));
  slurm["SLURM_JOB_GPUS"] = "0";
  EXPECT_THAT(diagnose("init", failing("cuInit", 100, slurm)).advice, Not(HasSubstr("--gpus=1")));
}

TEST_F(Causes, ABlockIsSetBesideTheKernelsOwnLimit) {
  for (const char* steps : {"start block=512", "start block_again=512"}) {
    const Finding found = diagnose(steps);
    EXPECT_EQ(found.confidence, "certain");
    EXPECT_THAT(found.facts, HasSubstr("512 threads, and this kernel allows 256"));
  }
  EXPECT_EQ(diagnose("start block=256", failing("cuLaunchKernel", 1)).confidence, "possible");
}

TEST_F(Causes, AnErrorWithNoRuleStillHasAMeaningAndANextStep) {
  Finding found = diagnose("start allocate=1", failing("cuMemAlloc", 801));
  EXPECT_EQ(found.cause, "cuda-error");
  EXPECT_THAT(found.advice, HasSubstr("expandable_segments"));
  found = diagnose("start allocate=1", failing("cuMemAlloc", 1));
  EXPECT_EQ(found.cause, "unknown");
  EXPECT_THAT(found.advice, HasSubstr("for an empty tensor"));
}

TEST_F(Causes, KernelFaultForEachOfItsCodes) {
  for (const int code : {700, 710, 714, 715, 716, 717, 718, 719, 721}) {
    const Finding found = diagnose("start launch=bad sync", faulting(code));
    EXPECT_EQ(found.cause, "kernel-fault") << code;
    EXPECT_EQ(found.advice.find("fail at its assertion") != std::string::npos, code == 710) << code;
  }
}

TEST_F(Causes, UnknownErrorIsNotCalledAKernelFault) {
  const Finding found = diagnose("start launch=bad sync", faulting(999));
  EXPECT_EQ(found.cause, "unknown");
  EXPECT_THAT(found.ruled_out, HasSubstr("GPU 0 has no display watchdog"));
  EXPECT_THAT(found.advice, HasSubstr("xid"));
}

TEST_F(Causes, AnUnknownErrorThatDoesNotStickIsNoFault) {
  const Environment refusal = failing("cuModuleLoadDataEx", 999, faulting(700));
  EXPECT_EQ(diagnose("start ?ptx=7.0 launch=a sync", refusal, exits(0)).cause, "none");
  EXPECT_EQ(output.err, "");
  EXPECT_EQ(diagnose("start ?ptx=7.0 launch=a sync launch=bad sync", refusal).cause,
            "kernel-fault");
  EXPECT_THAT(each(job.process()["suspects"], "kernel"), testing::ElementsAre("bad"));
  // Here the shim's question is what finds the fault.
  EXPECT_EQ(diagnose("start launch=bad ptx=7.0", refusal).cause, "kernel-fault");
  EXPECT_THAT(each(job.process()["suspects"], "kernel"), testing::ElementsAre("bad"));
}

TEST_F(Causes, AFaultAfterAResetIsRecordedAsFullyAsTheFirst) {
  for (const int trials : {1, 20}) {
    for (const char* blame : {"window", "markers"}) {
      std::string list = "start ";
      for (int count = 0; count < trials; ++count) list += "launch=bad_trial ?sync reset ";
      // Enough launches to go round the ring.
      const Finding found =
          diagnose(list + "repeat=20000 sync launch=bad_final poll",
                   faulting(700, {{"GPUSHIM_TRACE_SIZE", "1M"}, {"GPUSHIM_BLAME", blame}}));
      EXPECT_EQ(found.cause, "kernel-fault");
      EXPECT_THAT(found.warnings,
                  HasSubstr("reset the GPU's context and continued: cuCtxSynchronize"));
      const Json process = job.process();
      EXPECT_THAT(each(process["suspects"], "kernel"), testing::ElementsAre("bad_final"));
      EXPECT_EQ(process["window"]["incomplete"], false);
      EXPECT_EQ(process["failure"]["call"], "cuEventQuery");
      EXPECT_THAT(process["failure"]["driver_log"].dump(), HasSubstr("cuEventQuery"));
      EXPECT_LT(std::ranges::count(output.err, '\n'), 20);
    }
  }
}

TEST_F(Causes, AFaultThatAResetCuredIsHistory) {
  const std::string cured = "start launch=bad ?sync reset launch=a sync";
  const Finding found = diagnose(cured, faulting(700), exits(0));
  EXPECT_EQ(found.cause, "none");
  EXPECT_THAT(found.warnings, HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
  EXPECT_EQ(diagnose(cured + " allocate=99999", faulting(700)).cause, "out-of-memory");
  // These gave up on it, with or without saving their work.
  for (const std::string& list :
       {cured + " fail", std::string("start launch=bad ?sync reset fail")}) {
    EXPECT_EQ(diagnose(list, faulting(700)).cause, "kernel-fault");
    EXPECT_THAT(each(job.process()["suspects"], "kernel"), testing::ElementsAre("bad"));
  }
}

TEST_F(Causes, AResetThatDoesNotCureKeepsTheFirstSuspects) {
  const Environment again = failing("cuMemAlloc", 700, faulting(700));
  EXPECT_EQ(diagnose("start launch=bad ?sync reset allocate=1", again).cause, "kernel-fault");
  EXPECT_THAT(each(job.process()["suspects"], "kernel"), testing::ElementsAre("bad"));
}

TEST_F(Causes, ASmallAllocationOnTheWayOutIsNoRecovery) {
  const Finding found = diagnose("start allocate=9000 ?allocate=9000 allocate=1 fail");
  EXPECT_EQ(found.cause, "out-of-memory");
  EXPECT_EQ(found.confidence, "likely");
  EXPECT_EQ(diagnose("start allocate=16384 ?allocate=9000 allocate=1").cause, "out-of-memory");
  EXPECT_EQ(diagnose("start ?allocate=99999 allocate=1 launch=a sync fail").cause,
            "framework-error");
  EXPECT_EQ(diagnose("start ?allocate=99999 allocate=1", {}, exits(0)).warnings, "");
}

TEST_F(Causes, StoryOfAFaultOnAPollingThread) {
  const Finding found = diagnose("start launch=good sync launch=bad poll",
                                 faulting(719, {{"CUDASIM_WATCHDOG", "1"}}));
  EXPECT_EQ(found.cause, "kernel-fault");
  EXPECT_THAT(found.ruled_out, HasSubstr("Not a timeout"));
  const Json process = job.process();
  EXPECT_EQ(process["failure"]["call"], "cuEventQuery");
  EXPECT_NE(process["failure"]["thread"], process["pid"]);
  EXPECT_THAT(each(process["suspects"], "kernel"), testing::ElementsAre("bad"));
  EXPECT_THAT(job.text(), HasSubstr(line("launch", 1)));
}

TEST_F(Causes, WatchdogByItsOwnCode) {
  const Finding found = diagnose("start launch=bad sync", faulting(702));
  EXPECT_EQ(found.cause, "watchdog");
  EXPECT_EQ(found.confidence, "certain");
}

TEST_F(Causes, WatchdogAfterALongWaitOnlyOnAGpuThatHasOne) {
  Job plain;
  const std::string list = "start occupy=3000 launch=bad sync";
  Child without = plain.start(steps(list), {.env = faulting(719), .ending = exits(1)});
  const Finding found = diagnose(list, faulting(719, {{"CUDASIM_WATCHDOG", "1"}}));
  EXPECT_EQ(found.cause, "watchdog");
  EXPECT_THAT(found.facts, HasSubstr("cuCtxSynchronize had been waiting"));
  without.finish();
  EXPECT_EQ(finding_of(plain).cause, "kernel-fault");
}

TEST_F(Causes, WatchdogIsNeitherBlamedNorClearedWhenTheHostWasIdle) {
  const Finding found =
      diagnose("start launch=bad sleep=2050 sync", faulting(719, {{"CUDASIM_WATCHDOG", "1"}}));
  EXPECT_EQ(found.cause, "kernel-fault");
  EXPECT_EQ(found.confidence, "likely");
  EXPECT_THAT(found.ruled_out, Not(HasSubstr("watchdog")));
}

TEST_F(Causes, HardwareNamesTheGpuAsNvidiaSmiDoes) {
  for (const int code : {214, 220, 226, 911}) {
    const Finding found = diagnose("start launch=bad sync", faulting(code));
    EXPECT_EQ(found.cause, "hardware") << code;
    EXPECT_THAT(found.facts, HasSubstr("0000:10:00.0"));
    EXPECT_THAT(found.advice, HasSubstr("-i GPU-63756461-7369-6d2d-6465-766963652d00"));
  }
  // This one has "hardware" in its name, and is a kernel's doing.
  EXPECT_EQ(diagnose("start launch=bad sync", faulting(714)).cause, "kernel-fault");
}

TEST_F(Causes, LaunchConfigNamesTheDimension) {
  const Finding found = diagnose("start grid_y=65536");
  EXPECT_EQ(found.cause, "launch-config");
  EXPECT_THAT(found.facts, HasSubstr("grid y is 65536, above the limit of 65535"));
  EXPECT_THAT(diagnose("start shared=204800").facts, HasSubstr("gets 163.0 KiB at most"));
}

TEST_F(Causes, DroppedLaunchErrorIsOnlyAWarning) {
  const Finding found = diagnose("start ?grid_y=65536 launch=a sync", {}, exits(0));
  EXPECT_EQ(found.cause, "none");
  EXPECT_THAT(found.warnings, HasSubstr("failed, so the kernel never ran"));
}

TEST_F(Causes, NoKernelImageNamesTheFileAndItsArchitectures) {
  for (const auto& [step, call] :
       {std::pair{"fatbin", "cuModuleLoadFatBinary"}, {"lazy", "cuLibraryGetKernel"}}) {
    const Finding found =
        diagnose(std::string("start ") + step, failing(call, 209, {{"CUDASIM_CAPABILITY", "120"}}));
    EXPECT_EQ(found.cause, "no-kernel-image") << step;
    EXPECT_THAT(found.facts, AllOf(HasSubstr("clients/causes was compiled"), HasSubstr("12.0"),
                                   HasSubstr("machine code for sm_60, sm_75, and no PTX")));
    EXPECT_THAT(found.advice, HasSubstr("sm_120, which needs CUDA 12.8"));
  }
}

TEST_F(Causes, NoKernelImageReadsACubinOfEitherAbi) {
  for (const std::string abi : {"7", "8"}) {
    EXPECT_THAT(diagnose("start cubin=" + abi, failing("cuModuleLoadData", 209)).facts,
                HasSubstr("machine code for sm_86, and no PTX"));
  }
}

TEST_F(Causes, NoKernelImageForAGpuOlderThanTheCode) {
  const Finding found = diagnose(
      "start fatbin", failing("cuModuleLoadFatBinary", 209, {{"CUDASIM_CAPABILITY", "37"}}));
  EXPECT_THAT(found.advice, HasSubstr("sm_37, with a CUDA older than 12.0"));
}

TEST_F(Causes, NoKernelImageOnlyIfNothingWasLaunchedAfterwards) {
  const Environment refusal = failing("cuModuleLoadFatBinary", 209);
  EXPECT_EQ(diagnose("start ?fatbin allocate=1 fail", refusal).cause, "no-kernel-image");
  EXPECT_EQ(diagnose("start ?fatbin launch=a sync fail", refusal).cause, "framework-error");
}

TEST_F(Causes, PtxTooNewComparesTheVersions) {
  for (const int code : {222, 218}) {
    const Finding found = diagnose("start ptx=8.7", failing("cuModuleLoadDataEx", code,
                                                            {{"CUDASIM_DRIVER_VERSION", "12020"}}));
    EXPECT_EQ(found.cause, "ptx-too-new") << code;
    EXPECT_THAT(found.facts,
                AllOf(HasSubstr("version 8.7, and a driver for CUDA 12.2 supports up to 8.2"),
                      HasSubstr("the compiler's own words")));
    EXPECT_THAT(found.advice, HasSubstr("570 or later"));
  }
}

TEST_F(Causes, InvalidPtxOfAKnownVersionIsNotTooNew) {
  const Environment refusal =
      failing("cuModuleLoadDataEx", 218, {{"CUDASIM_DRIVER_VERSION", "12020"}});
  EXPECT_EQ(diagnose("start ptx=8.2", refusal).cause, "unknown");
}

TEST_F(Causes, JitCacheOnlyIfItIsUnusable) {
  const Environment refusal = failing("cuModuleLoadDataEx", 999);
  EXPECT_EQ(diagnose("start ptx=7.0", refusal).cause, "unknown");
  const Path obstacle = job.write(".nv", "a file, where the folder should be");
  const Finding found = diagnose("start ptx=7.0", refusal);
  EXPECT_EQ(found.cause, "jit-cache");
  EXPECT_THAT(found.facts, HasSubstr(obstacle.string() + " cannot be written"));
  EXPECT_THAT(found.advice, HasSubstr("CUDA_CACHE_PATH=$(mktemp -d)"));

  for (const Environment& elsewhere : {Environment{{"CUDA_CACHE_PATH", job.folder() / "a/b"}},
                                       Environment{{"CUDA_CACHE_DISABLE", "1"}}}) {
    EXPECT_EQ(diagnose("start ptx=7.0", failing("cuModuleLoadDataEx", 999, elsewhere)).cause,
              "unknown");
  }
  EXPECT_EQ(diagnose("start ptx=7.0", failing("cuModuleLoadDataEx", 209)).cause, "no-kernel-image");
}

TEST_F(Causes, JitCacheThatAnotherUserOwns) {
  const Path index = job.write(".nv/ComputeCache/index", "");
  if (chown(index.c_str(), geteuid() + 1, -1) != 0)
    GTEST_SKIP() << "only root can give a file away";
  const Finding found = diagnose("start ptx=7.0", failing("cuModuleLoadDataEx", 999));
  EXPECT_EQ(found.cause, "jit-cache");
  EXPECT_THAT(found.facts, HasSubstr(index.string() + " belongs to user 1"));
}

TEST_F(Causes, NoDeviceQuotesTheVariableThatTheDriverSaw) {
  Finding found = diagnose("init", {{"CUDASIM_DEVICES", "0"}, {"CUDA_VISIBLE_DEVICES", "-1"}});
  EXPECT_EQ(found.cause, "no-device");
  EXPECT_THAT(found.facts, HasSubstr("CUDA_VISIBLE_DEVICES=-1 hides every GPU"));
  EXPECT_THAT(found.advice, HasSubstr("env -u CUDA_VISIBLE_DEVICES"));

  found = diagnose("hide= init", {{"CUDASIM_DEVICES", "0"}, {"CUDA_VISIBLE_DEVICES", "0"}});
  EXPECT_THAT(found.advice, HasSubstr("sets CUDA_VISIBLE_DEVICES itself"));
  EXPECT_EQ(diagnose("init", failing("cuInit", 999)).cause, "no-device");
}

TEST_F(Causes, FallingBackToTheCpuIsOnlyAWarning) {
  for (const Environment& without_gpu :
       {Environment{{"CUDASIM_DEVICES", "0"}}, failing("cuInit", 34), failing("cuInit", 803)}) {
    const Finding found = diagnose("?init", without_gpu, exits(0));
    EXPECT_EQ(found.cause, "none");
    EXPECT_THAT(found.warnings, HasSubstr("fallen back to the CPU"));
  }
}

TEST_F(Causes, StubAndMismatchedDriversAreToldApartAndTakenOffThePath) {
  const Path folder = job.folder() / "cuda/compat";
  std::filesystem::create_directories(folder);
  std::filesystem::copy(built("sim/libcuda.so.1"), folder / "libcuda.so.575.57.08");
  std::filesystem::create_symlink("libcuda.so.575.57.08", folder / "libcuda.so.1");
  const Environment path = {{"LD_LIBRARY_PATH", "/opt/other:" + folder.string() + "/"}};

  for (const auto& [code, cause] :
       {std::pair{34, "stub-driver"}, {803, "driver-mismatch"}, {804, "driver-mismatch"}}) {
    const Finding found = diagnose("init", failing("cuInit", code, path));
    EXPECT_EQ(found.cause, cause);
    EXPECT_THAT(found.facts, HasSubstr("compat/libcuda.so.575.57.08"));
    EXPECT_THAT(found.advice, HasSubstr("LD_LIBRARY_PATH=/opt/other "));
  }
  EXPECT_THAT(diagnose("init", failing("cuInit", 803)).advice, HasSubstr("reboot the machine"));
  EXPECT_EQ(diagnose("init", failing("cuInit", 304)).cause, "cuda-error");
}

TEST_F(Causes, ForkAfterInitShowsWhereTheParentStartedCuda) {
  const Finding found = diagnose("init fork init");
  EXPECT_EQ(found.cause, "fork-after-init");
  EXPECT_THAT(found.facts,
              AllOf(HasSubstr("The parent initialized CUDA at"), HasSubstr(line("init"))));
  EXPECT_EQ(job.report()["verdict"]["location"]["line"], output.number("init"));
}

TEST_F(Causes, ForkBeforeInitIsNotBlamedForTheSameError) {
  EXPECT_EQ(diagnose("open=libcuda.so.1 fork init", failing("cuInit", 3)).cause, "unknown");
}

TEST_F(Causes, HangOnlyAfterALongTimeInOneCall) {
  Job idle;
  Child waiting = idle.start(steps("start launch=endless wait"));
  Child stuck = job.start(steps("start launch=endless wait sync"),
                          {.env = {{"CUDASIM_HANG", "kernel=endless"}}, .ending = kAnyEnding});
  waiting.wait_for();
  stuck.wait_for();
  EXPECT_EQ(finding_of(job).cause, "none");
  stuck.resume();
  sleep(10);
  ASSERT_TRUE(eventually([&] { return finding_of(job).cause == "hang"; }));
  EXPECT_THAT(finding_of(job).facts,
              AllOf(HasSubstr("inside cuCtxSynchronize"), HasSubstr("endless")));
  EXPECT_EQ(finding_of(idle).cause, "none");
}

TEST_F(Causes, KilledButNotInterrupted) {
  const auto end_with = [&](int signal) {
    Job own;
    Child child = own.start(steps("start launch=a wait"), {.ending = dies_of(signal)});
    child.wait_for();
    child.signal(signal);
    child.finish();
    return finding_of(own).cause;
  };
  EXPECT_EQ(end_with(SIGKILL), "killed");
  EXPECT_EQ(end_with(SIGABRT), "killed");
  job.gpushim({"run", "--", steps("")[0], "steps", "start interrupt"}, {.ending = kAnyEnding});
  EXPECT_EQ(finding_of(job).cause, "none");
}

TEST_F(Causes, FrameworkErrorClearsTheGpu) {
  const Finding found = diagnose("start allocate=15000 launch=a sync fail");
  EXPECT_EQ(found.cause, "framework-error");
  EXPECT_THAT(found.ruled_out,
              AllOf(HasSubstr("Not a GPU problem"), HasSubstr("no GPU allocation failed")));
}

TEST_F(Causes, UnknownGivesTheFacts) {
  const Finding found = diagnose("start", failing("cuDevicePrimaryCtxRetain", 999));
  EXPECT_EQ(found.cause, "unknown");
  EXPECT_THAT(found.facts, HasSubstr("CUDA_ERROR_UNKNOWN"));
}

}  // namespace
}  // namespace e2e
