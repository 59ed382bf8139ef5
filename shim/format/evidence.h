// What surrounds a failure: the GPUs, NVIDIA's libraries and their handles, and code that would
// not load. Smaller facts are notes, in process.h.
#pragma once

#include "shim/format/layout.h"
#include "shim/format/stacks.h"

namespace gpushim::format {

// One for each device that the process can see, once cuInit has succeeded.
struct GpuRecord {
  static constexpr Section kSection = Section::kGpus;
  // As this process numbers it, after CUDA_VISIBLE_DEVICES.
  int32_t ordinal;
  Text name;
  // "0000:3B:00.0".
  Text pci_address;
  std::array<uint8_t, 16> uuid;
  // The rest are device attributes.
  int32_t capability_major;
  int32_t capability_minor;
  int32_t is_integrated;
  int32_t has_watchdog;
  int32_t compute_mode;
  int32_t most_threads;
  std::array<int32_t, 3> largest_block;
  std::array<int32_t, 3> largest_grid;
  int32_t shared_bytes;
  int32_t shared_bytes_by_opt_in;
};

// A library of NVIDIA's that was seen in the process, in the order of loading.
struct LibraryRecord {
  static constexpr Section kSection = Section::kLibraries;
  // As the loader found it, and then with every link followed.
  Text path;
  Text real_path;
  // "9.10.2.21", if the wheel or the file's resources tell. The file's name may say more.
  Text version;
  // The first loaded file that is linked to it. Empty if it was asked for by name.
  Text needed_by;
  Time seen;
};

// All the creations of a library's handle with one call, status and device. The fields after
// `count` describe the latest.
struct HandleRecord {
  static constexpr Section kSection = Section::kHandles;
  // "cudnnCreate", "cublasCreate_v2".
  Text call;
  // The library's own. Zero is success in all of them.
  int32_t status;
  // -1 if the thread had no context.
  int32_t device;
  uint64_t count;
  // The file that defines the call.
  Text library;
  uint32_t thread;
  Id context;
  Time entered;
  Time left;
  Stacks stacks;
  // One more than the device's free bytes, so that zero means that there was no reading.
  uint64_t free_before;
  uint64_t free_after;
};

struct ImageTarget {
  // The compute capability times 10, such as 86.
  uint16_t architecture;
  // The version of its PTX. Zero for machine code.
  uint8_t ptx_major;
  uint8_t ptx_minor;
};

// Code that the driver would not load. `thread` and `time` are those of the latest attempt.
struct ImageRecord {
  static constexpr Section kSection = Section::kImages;
  int32_t code;
  // The file that holds the image. Empty if it was made at run time.
  Text owner;
  // The compiler's errors, if the program gave the driver a buffer for them.
  Text jit_log;
  // Up to the first with no architecture. None if the image could not be read.
  std::array<ImageTarget, 24> targets;
  uint32_t thread;
  Time time;
};

// The `number` of a note of kind kLoadFailure: Windows' error, which may be any other too. Unless
// it is kInText, `value` is the file at fault. `detail` is then the symbol that it lacks, or else
// the file that imports it, if it is not the one that was asked for.
enum class LoadError : int64_t {
  kInText = 0,
  kAccessDenied = 5,
  kNotEnoughMemory = 8,
  kNotFound = 126,
  kSymbolNotFound = 127,
  kBadFormat = 193,
  kInitialisationFailed = 1114,
  kNoSystemResources = 1450,
  kPagingFileTooSmall = 1455,
};

// The `number` of a note of kind kJitCache.
enum class CacheState : int64_t { kUsable, kDisabled, kUnwritable, kForeign, kDiskFull };

}  // namespace gpushim::format
