// Which of the failed calls mattered. Most do not: libraries probe, and allocators retry.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/facts/activity.h"
#include "tools/facts/evidence.h"
#include "tools/symbols/symbols.h"

namespace gpushim {

enum class Outcome {
  // The first error of a broken context, unless the program reset that and went on.
  kFault,
  // Nothing shows that the program got over it, and the process ended soon after.
  kUnrecovered,
  // Never put right, but the program carried on: a dropped launch, or a fall-back to the CPU.
  kIgnored,
  kRecovered,
  // Of a kind that healthy programs provoke.
  kHarmless,
  // It came after the fault.
  kEcho,
  // A library met it while failing to create a handle, and that failure stands for it.
  kInner,
};

const char* outcome_name(Outcome outcome);

// Code that the driver would not load.
struct Image {
  // The file that holds it, if known.
  std::string owner;
  std::vector<format::ImageTarget> targets;
  std::string jit_log;
};

// All the failures of one call with one code.
struct Error {
  std::string call;
  // A CUresult. Zero for a library's own failure, whose status is in `handle`.
  int32_t code = 0;
  uint64_t count = 0;
  Outcome outcome = Outcome::kHarmless;
  // The rest describes the last of them; for the fault, the first. Its ids and texts are the
  // trace's.
  format::Failure record{};
  Stack stack;
  std::optional<int32_t> device;
  std::string driver_log;
  // If the call was a kernel's launch.
  const KernelName* kernel = nullptr;
  // The failed creation of a library's handle that this is, or that this call was made for.
  std::optional<Handle> handle;
  Image image;
  // It was a fault, whatever its outcome; and how long the call that met it had been waiting.
  bool broke_context = false;
  uint64_t waited_ns = 0;

  bool is_library_handle() const { return handle.has_value(); }
  // The driver's code or the library's status, its name if known, and the two together.
  int32_t number() const { return code == 0 && handle ? handle->status : code; }
  std::string name() const;
  std::string label() const;
  // A call whose failure is only an answer.
  bool is_probe() const;
  bool is_launch() const { return gpushim::is_launch(record.kind); }
  // All zero unless it is an allocation.
  format::MemoryDetail request() const {
    return is_allocation() ? record.detail.memory : format::MemoryDetail{};
  }
  bool is_allocation() const { return record.kind == format::EventKind::kAllocate; }
  // "cuMemAlloc returned CUDA_ERROR_OUT_OF_MEMORY (2)".
  std::string text() const;
};

// In order of time.
std::vector<Error> judge_errors(const Trace& trace, TraceSymbols& symbols, const Ending& ending,
                                const Evidence& evidence);

// The fault; or else, if the process failed, its first unrecovered error, or else its first
// ignored.
std::optional<Error> choose_failure(const std::vector<Error>& errors, const Ending& ending);

}  // namespace gpushim
