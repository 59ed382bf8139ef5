// Every cause. Its id is what scripts match on, and the heading of its entry in docs/causes.md.
#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>

namespace gpushim {

// Of two that are equally sure, the earlier wins.
// clang-format off
enum class Cause {
  kHardware, kSharedMemoryPressure, kWatchdog, kKernelFault, kForkAfterInit, kStubDriver,
  kDriverMismatch, kNoDevice, kDriverMissing, kDriverTooOld, kLaunchConfig, kLibraryMixed,
  kLibraryNoMemory, kLibraryMissing, kPinnedHostMemory, kDevShmFull, kLimitReached, kPoolStarvedLibrary,
  kOtherProcess, kGrowthFragmented, kOutOfMemory, kLibraryTooOld, kNoKernelImage, kPtxTooNew,
  kJitCache, kLibraryCrash, kHang, kKilled, kFrameworkError, kUnknown, kNone, kNoTraces,
};
// clang-format on

// A cause explains every cause of a later stage.
enum class Stage { kFailure, kEnding, kNoEvidence };

// Whose figures the report shows in detail.
enum class Shows { kNothing, kGpuMemory, kHostMemory };

struct CauseRow {
  Cause cause;
  std::string_view id;
  std::string_view title;
  // Causes of its own stage whose evidence it accounts for, a bit each.
  uint64_t explained = 0;
  Shows shows = Shows::kNothing;
  Stage stage = Stage::kFailure;

  constexpr bool explains(const CauseRow& other) const {
    return stage < other.stage || (explained >> static_cast<int>(other.cause) & 1) != 0;
  }
};

namespace cause_table {

template <typename... Causes>
constexpr uint64_t explains(Causes... causes) {
  return (0 | ... | (uint64_t{1} << static_cast<int>(causes)));
}

using enum Cause;
using enum Shows;
inline constexpr uint64_t kFullGpu = explains(kPoolStarvedLibrary, kGrowthFragmented, kOutOfMemory);
inline constexpr CauseRow kRows[] = {
    {kHardware, "hardware", "Hardware error"},
    {kSharedMemoryPressure, "shared-memory-pressure", "Shared memory ran out", kFullGpu,
     kGpuMemory},
    {kWatchdog, "watchdog", "Display watchdog"},
    {kKernelFault, "kernel-fault", "Kernel fault"},
    {kForkAfterInit, "fork-after-init", "CUDA used after a fork"},
    {kStubDriver, "stub-driver", "Stub driver"},
    {kDriverMismatch, "driver-mismatch", "Mismatched driver"},
    {kNoDevice, "no-device", "No usable GPU"},
    {kDriverMissing, "driver-missing", "No driver"},
    {kDriverTooOld, "driver-too-old", "Driver too old"},
    {kLaunchConfig, "launch-config", "Invalid launch"},
    {kLibraryMixed, "library-mixed", "Mismatched libraries", explains(kJitCache)},
    {kLibraryNoMemory, "library-no-memory", "Library not mapped", explains(kJitCache), kHostMemory},
    {kLibraryMissing, "library-missing", "Missing library", explains(kJitCache)},
    {kPinnedHostMemory, "pinned-host-memory", "Pinning failed", 0, kHostMemory},
    {kDevShmFull, "dev-shm-full", "No room in /dev/shm"},
    {kLimitReached, "limit-reached", "gpushim's limit reached", kFullGpu, kGpuMemory},
    {kPoolStarvedLibrary, "pool-starved-library", "A pool starved a library",
     explains(kOutOfMemory), kGpuMemory},
    {kOtherProcess, "other-process", "GPU taken by others", kFullGpu, kGpuMemory},
    {kGrowthFragmented, "growth-fragmented", "Grown pool ran out", explains(kOutOfMemory),
     kGpuMemory},
    {kOutOfMemory, "out-of-memory", "Out of GPU memory", 0, kGpuMemory},
    {kLibraryTooOld, "library-too-old", "Library too old", explains(kNoKernelImage, kJitCache)},
    {kNoKernelImage, "no-kernel-image", "No code for this GPU"},
    {kPtxTooNew, "ptx-too-new", "PTX too new"},
    {kJitCache, "jit-cache", "Unusable JIT cache"},
    {kLibraryCrash, "library-crash", "Crash in a CUDA library", 0, kNothing, Stage::kEnding},
    {kHang, "hang", "Hang", 0, kNothing, Stage::kEnding},
    {kKilled, "killed", "Killed", 0, kNothing, Stage::kEnding},
    {kFrameworkError, "framework-error", "The program's own error", 0, kNothing,
     Stage::kNoEvidence},
    {kUnknown, "unknown", "Unknown cause", 0, kNothing, Stage::kNoEvidence},
    {kNone, "none", "No failure", 0, kNothing, Stage::kNoEvidence},
    // Only `gpushim doctor` finds this.
    {kNoTraces, "no-traces", "Traces cannot be kept"},
};

constexpr bool is_in_order() {
  size_t index = 0;
  while (index < std::size(kRows) && kRows[index].cause == static_cast<Cause>(index)) ++index;
  return index == static_cast<size_t>(kNoTraces) + 1;
}
static_assert(is_in_order(), "each cause needs a row, in the order of the enum");
static_assert(std::size(kRows) <= 64, "`explained` has too few bits");

}  // namespace cause_table

constexpr const CauseRow& row_of(Cause cause) {
  return cause_table::kRows[static_cast<int>(cause)];
}

}  // namespace gpushim
