// Messages that the host decides: its limits, containers, network and GPUs.
#include <gmock/gmock.h>

#include "tests/unit/messages_fixture.h"

namespace gpushim {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* kNoDriver =
    "libcuda.so.1: cannot open shared object file: No such file or directory";

TEST_F(Messages, ALauncherIsToldOfItsTerminalOnlyForSighup) {
  EXPECT_THAT(answer("SignalException: Process 100 got signal: 1"),
              AllOf(StartsWith("killed/terminal-closed"), HasSubstr("tmux")));
  EXPECT_THAT(answer("SignalException: Process 100 got signal: 15"), Not(HasSubstr("tmux")));
}

TEST_F(Messages, AnIllegalInstructionIsTheCpusAgeOnlyBeforeAnyWork) {
  trace->end(format::Ending::kSignalled, 4);
  EXPECT_THAT(answer(), StartsWith("framework-error/cpu-instruction likely"));
  trace->launch("gather");
  trace->end(format::Ending::kSignalled, 4);
  EXPECT_THAT(answer(), StartsWith("framework-error/ "));
}

TEST_F(Messages, SharedMemoryIsEnlargedInTheContainersOwnTerms) {
  const char* error = "RuntimeError: DataLoader worker (pid 4) is killed by signal: Bus error.";
  found(fact::kShmBytes, 64 << 20);
  found(fact::kContainer, 0, "kubernetes");
  EXPECT_THAT(answer(error), AllOf(StartsWith("dev-shm-full/"), HasSubstr("/dev/shm is 64.0 MiB"),
                                   HasSubstr("emptyDir"), Not(HasSubstr("docker"))));
  found(fact::kShmBytes, 64 * kGib);
  found(fact::kShmFreeBytes, 63 * kGib);
  EXPECT_THAT(answer(error), Not(StartsWith("dev-shm-full")));
}

TEST_F(Messages, HostMemoryIsAskedOfTheScheduler) {
  trace->variable("SLURM_JOB_ID", "7");
  found(fact::kMemoryLimit, 8 * kGib);
  found(fact::kHostBytes, 512 * kGib);
  EXPECT_THAT(answer("RuntimeError: DataLoader worker (pid 4) is killed by signal: Killed."),
              AllOf(HasSubstr("(cgroup) is 8.0 GiB"), HasSubstr("--mem")));
}

TEST_F(Messages, AKillIsPutDownToTheCgroupOnlyIfItsLimitWasReached) {
  const auto killed = [&](uint64_t peak, int64_t kills) {
    found(fact::kMemoryLimit, 8 * kGib);
    found(fact::kMemoryPeak, static_cast<int64_t>(peak));
    found(fact::kMemoryKills, kills);
    found(fact::kContainer, 0, "docker");
    trace->end(format::Ending::kSignalled, 9);
    return answer();
  };
  EXPECT_THAT(killed(8 * kGib, 1),
              AllOf(StartsWith("killed/host-memory likely"), HasSubstr("--memory")));
  EXPECT_THAT(killed(2 * kGib, 1), StartsWith("killed/ "));
  EXPECT_THAT(killed(8 * kGib, 0), StartsWith("killed/ "));
}

TEST_F(Messages, NcclIsGivenTheOneRealInterface) {
  found(fact::kInterfaces, 16, "br-1f bond0 docker0");
  EXPECT_THAT(
      answer("RuntimeError: NCCL error: ncclSystemError: System call failed"),
      AllOf(HasSubstr("bond0, and 15 virtual interfaces"), HasSubstr("NCCL_SOCKET_IFNAME=bond0")));
}

TEST_F(Messages, TheDiskThatIsFullIsNamed) {
  found(fact::kDiskFreeBytes, 90 * kGib, "", ".");
  found(fact::kDiskFreeBytes, 0, "", "/output");
  EXPECT_THAT(answer("OSError: [Errno 28] No space left on device"),
              StartsWith("disk-full/no-space certain\nA disk is full: /output has 0 B free.\n"));
}

TEST_F(Messages, AnOrdinalIsExplainedByWhereItCameFrom) {
  const char* error = "RuntimeError: CUDA error: invalid device ordinal";
  has_gpu(8, 0);
  has_gpu(8, 0);
  trace->variable("LOCAL_RANK", "3");
  EXPECT_THAT(answer(error), AllOf(StartsWith("invalid-device/local-rank likely"),
                                   HasSubstr("--nproc-per-node=2")));
  has_gpu(8, 0);
  trace->variable("LOCAL_RANK", "0");
  EXPECT_THAT(answer(error),
              AllOf(StartsWith("invalid-device/ likely"), HasSubstr("a higher number")));
  EXPECT_THAT(answer("RuntimeError: Attempting to deserialize object on CUDA device 2 but "
                     "torch.cuda.device_count() is 1."),
              AllOf(StartsWith("invalid-device/checkpoint certain"), HasSubstr("number 2"),
                    HasSubstr("map_location")));
  has_gpu(8, 0);
  EXPECT_THAT(answer("DistBackendError: NCCL error: Cuda failure 101 'invalid device ordinal'"),
              StartsWith("cuda-error/ possible"));
}

TEST_F(Messages, NcclsSystemErrorIsASmallShmUnlessItNamesAnotherCall) {
  const auto with = [&](int64_t shm, const char* error) {
    found(fact::kShmBytes, shm);
    return answer(error);
  };
  const char* plain = "RuntimeError: NCCL Error 2: unhandled system error";
  EXPECT_THAT(with(64 << 20, plain), AllOf(StartsWith("dev-shm-full/ likely"),
                                           HasSubstr("--shm-size"), Not(HasSubstr("IFNAME"))));
  EXPECT_THAT(with(8 * kGib, plain), StartsWith("distributed-setup/"));
  EXPECT_THAT(with(64 << 20, "DistBackendError: ncclSystemError: Call to bind failed"),
              StartsWith("distributed-setup/network-interface possible"));
}

TEST_F(Messages, AnOrdinalThatCannotBeCheckedMayHideEveryGpu) {
  const auto with = [&](const char* list, const char* node, int error) {
    trace->note(format::NoteKind::kDeviceNode, node, "why").number = error;
    trace->note(format::NoteKind::kVisibleDevices, "", list);
    trace->fail("cuInit", 100);
    return answer("RuntimeError: No CUDA GPUs are available");
  };
  const auto doubts_it = HasSubstr("CUDA_VISIBLE_DEVICES=7 starts with a GPU that is not there");
  EXPECT_THAT(with("7", "/dev/dxg", 0), AllOf(StartsWith("no-device/hidden likely"), doubts_it));
  EXPECT_THAT(with("7", "/dev/nvidiactl", 6),
              AllOf(StartsWith("no-device/not-passed likely"), doubts_it, HasSubstr("modprobe")));
  EXPECT_THAT(with("0", "/dev/nvidiactl", 6), StartsWith("no-device/not-passed certain"));
}

TEST_F(Messages, AContainerWithNoDriverIsToldOfItsCapabilities) {
  const auto given = [&](const char* capabilities) {
    found(fact::kContainer, 0, "docker");
    trace->variable("NVIDIA_DRIVER_CAPABILITIES", capabilities);
    trace->note(format::NoteKind::kLoadFailure, "libcuda.so.1", kNoDriver);
    return answer("RuntimeError: Found no NVIDIA driver on your system.");
  };
  EXPECT_THAT(given("utility"), HasSubstr("=utility lacks `compute`"));
  EXPECT_THAT(given("compute,utility"),
              AllOf(HasSubstr("--gpus all"), Not(HasSubstr("CAPABILITIES"))));
}

TEST_F(Messages, FabricManagerIsSaidToBeDownOnlyOnEvidence) {
  const auto not_ready = [&] {
    trace->fail("cuInit", 802);
    trace->end(format::Ending::kExited, 1);
    return answer();
  };
  found(fact::kNvSwitches, 4);
  found(fact::kFabricManagers, 0);
  EXPECT_THAT(not_ready(),
              AllOf(StartsWith("fabric-manager/ certain"), HasSubstr("is not running")));
  found(fact::kFabricManagers, 1);
  EXPECT_THAT(not_ready(),
              AllOf(StartsWith("fabric-manager/ likely"), Not(HasSubstr("is not running"))));
}

}  // namespace
}  // namespace gpushim
