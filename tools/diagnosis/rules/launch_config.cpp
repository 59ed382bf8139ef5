#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

// The same on every card since compute capability 3.0.
constexpr std::array<uint32_t, 3> kLargestGrid = {INT32_MAX, 65535, 65535};
constexpr std::array<uint32_t, 3> kLargestBlock = {1024, 1024, 64};
constexpr uint64_t kMaxThreads = 1024;
constexpr uint32_t kSharedWithoutOptIn = 48 * 1024;

struct Mistake {
  std::string fact;
  std::string remedy;
  Confidence confidence;
};

std::optional<Mistake> dimension_mistake(const char* what, const std::array<uint32_t, 3>& sizes,
                                         const std::array<uint32_t, 3>& limits) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::string name = fmt::format("{} {}", what, "xyz"[axis]);
    if (sizes[axis] == 0) {
      return Mistake{name + " is 0", "Skip the launch when its input is empty.",
                     Confidence::kCertain};
    }
    if (sizes[axis] > limits[axis]) {
      return Mistake{
          fmt::format("{} is {}, above the limit of {}", name, sizes[axis], limits[axis]),
          fmt::format("Keep {} within {}: split the work, or use a smaller batch.", name,
                      limits[axis]),
          Confidence::kCertain};
    }
  }
  return std::nullopt;
}

Mistake find_mistake(const format::Shape& shape, int32_t code, const Gpu* gpu) {
  if (auto mistake = dimension_mistake("grid", shape.grid, kLargestGrid)) return *mistake;
  if (auto mistake = dimension_mistake("block", shape.block, kLargestBlock)) return *mistake;
  const uint64_t threads = uint64_t{shape.block[0]} * shape.block[1] * shape.block[2];
  if (threads > kMaxThreads) {
    return Mistake{
        fmt::format("a block has {} threads, above the limit of {}", threads, kMaxThreads),
        "Use smaller blocks, and more of them.", Confidence::kCertain};
  }
  const uint32_t most_shared = gpu != nullptr ? std::max(gpu->record.shared_bytes_by_opt_in, 0) : 0;
  if (most_shared != 0 && shape.shared_bytes > most_shared) {
    return Mistake{
        fmt::format("it asks for {} of shared memory, and a block on this {} gets {} at most",
                    bytes_text(shape.shared_bytes), gpu->name, bytes_text(most_shared)),
        "Use smaller tiles or fewer stages: the kernel was tuned for another GPU.",
        Confidence::kCertain};
  }
  if (code == kLaunchOutOfResources) {
    return Mistake{
        fmt::format(
            "a block of {} threads needs more registers or other resources than the GPU has",
            threads),
        "Use smaller blocks, or cap the kernel's registers with __launch_bounds__.",
        Confidence::kLikely};
  }
  if (code == kCooperativeLaunchTooLarge) {
    return Mistake{"its blocks cannot all be resident at once, as a cooperative launch needs",
                   "Size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor.",
                   Confidence::kCertain};
  }
  if (shape.shared_bytes > kSharedWithoutOptIn) {
    return Mistake{
        fmt::format(
            "it asks for {} of shared memory, and a kernel gets {} unless it opts in to more",
            bytes_text(shape.shared_bytes), bytes_text(kSharedWithoutOptIn)),
        "Use less shared memory, or raise cudaFuncAttributeMaxDynamicSharedMemorySize as far as "
        "the GPU allows.",
        Confidence::kLikely};
  }
  return Mistake{
      "its shape is within every GPU's limits, so the kernel's own bounds or an argument must be "
      "at fault",
      "Check the block against the kernel's __launch_bounds__, and the launch's arguments and "
      "attributes.",
      Confidence::kPossible};
}

}  // namespace

std::optional<Verdict> launch_config(const Case& facts) {
  const Error* error = facts.fatal_error();
  if (error == nullptr || error->record.kind != format::EventKind::kLaunch ||
      (error->code != kInvalidValue && error->code != kLaunchOutOfResources &&
       error->code != kCooperativeLaunchTooLarge)) {
    return std::nullopt;
  }
  const format::Shape& shape = error->record.detail.launch.shape;
  const Mistake mistake =
      find_mistake(shape, error->code, facts.process.evidence.gpu(error->device));
  return Verdict{
      "launch-config",
      mistake.confidence,
      fmt::format("The driver refused to launch {}: {}.",
                  error->kernel != nullptr ? error->kernel->brief : "a kernel", mistake.fact),
      {fmt::format("{} for grid {}, block {} and {} of shared memory.", error->text(),
                   dimensions_text(shape.grid), dimensions_text(shape.block),
                   bytes_text(shape.shared_bytes))},
      {"Not a fault in the kernel: it never ran."},
      {{mistake.remedy}}};
}

}  // namespace gpushim::rules
