#include <utility>

#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {
namespace {

// The same on every GPU since compute capability 3.0.
constexpr std::array<uint32_t, 3> kLargestGrid = {INT32_MAX, 65535, 65535};
constexpr std::array<uint32_t, 3> kLargestBlock = {1024, 1024, 64};
constexpr uint64_t kMaxThreads = 1024;
constexpr uint32_t kSharedWithoutOptIn = 48 * 1024;

struct Mistake {
  std::string fact;
  std::string remedy;
  Confidence confidence = kCertain;
};

Mistake find_mistake(const format::Shape& shape, int32_t code, const Gpu* gpu,
                     const format::KernelLimits& own) {
  for (size_t index = 0; index < 6; ++index) {
    const size_t axis = index % 3;
    const std::string name = fmt::format("{} {}", index < 3 ? "grid" : "block", "xyz"[axis]);
    const uint32_t size = (index < 3 ? shape.grid : shape.block)[axis];
    const uint32_t limit = (index < 3 ? kLargestGrid : kLargestBlock)[axis];
    if (size == 0) return {name + " is 0", "Skip the kernel launch when its input is empty."};
    if (size <= limit) continue;
    return {fmt::format("{} is {}, above the limit of {}", name, size, limit),
            fmt::format("Keep {} within {}: split the work, or use a smaller batch.", name, limit)};
  }
  const uint64_t threads = uint64_t{shape.block[0]} * shape.block[1] * shape.block[2];
  if (threads > kMaxThreads) {
    return {fmt::format("a block has {} threads, above the limit of {}", threads, kMaxThreads),
            "Use smaller blocks, and more of them."};
  }
  if (own.most_threads > 0 && threads > static_cast<uint64_t>(own.most_threads)) {
    // No block has more registers than this.
    constexpr uint64_t kRegisters = 65536;
    const bool lacks_registers =
        code == kLaunchOutOfResources || threads * std::max(own.registers, 0) > kRegisters;
    return {
        fmt::format(
            "a block has {} threads, and this kernel allows {}, {}", threads, own.most_threads,
            lacks_registers ? fmt::format("because it uses {} registers per thread", own.registers)
                            : "because of its __launch_bounds__"),
        fmt::format(
            "Use blocks of at most {} threads, or compile the kernel with __launch_bounds__({}).",
            own.most_threads, threads)};
  }
  const std::string asks = "it asks for " + bytes_text(shape.shared_bytes) + " of shared memory";
  const uint32_t most_shared = gpu != nullptr ? std::max(gpu->record.shared_bytes_by_opt_in, 0) : 0;
  if (most_shared != 0 && shape.shared_bytes > most_shared) {
    return {fmt::format("{}, and a block on this {} gets {} at most", asks, gpu->name,
                        bytes_text(most_shared)),
            "Use smaller tiles or fewer stages: the kernel was tuned for another GPU."};
  }
  if (code == kLaunchOutOfResources) {
    return {fmt::format(
                "a block of {} threads needs more registers or other resources than the GPU has",
                threads),
            "Use smaller blocks, or cap the kernel's registers with __launch_bounds__.", kLikely};
  }
  if (code == kCooperativeLaunchTooLarge) {
    return {"its blocks cannot all be resident at once, as a cooperative launch needs",
            "Size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor."};
  }
  if (own.most_threads > 0 && std::cmp_greater(shape.shared_bytes, own.most_dynamic_shared_bytes)) {
    return {fmt::format("{}, and this kernel gets {} unless it opts in to more", asks,
                        bytes_text(std::max(own.most_dynamic_shared_bytes, 0))),
            fmt::format("Use less shared memory, or first raise its "
                        "cudaFuncAttributeMaxDynamicSharedMemorySize to {}.",
                        shape.shared_bytes)};
  }
  if (own.most_threads > 0) {
    return {
        "its grid, block and shared memory are within the limits, so an argument must be at fault",
        "Check the launch's arguments and attributes.", kPossible};
  }
  if (shape.shared_bytes > kSharedWithoutOptIn) {
    return {asks + ", and a kernel gets " + bytes_text(kSharedWithoutOptIn) +
                " unless it opts in to more",
            "Use less shared memory, or raise cudaFuncAttributeMaxDynamicSharedMemorySize as far "
            "as the GPU allows.",
            kLikely};
  }
  return {
      "its grid and block are within every GPU's limits, so the kernel's __launch_bounds__ or an "
      "argument must be at fault",
      "Check the block against the kernel's __launch_bounds__, and the launch's arguments and "
      "attributes.",
      kPossible};
}

const Rule kRule([](const Case& facts) -> Proposal {
  const Error* error = facts.symptom.error;
  const int32_t code = facts.symptom.code();
  if ((code != kInvalidValue && code != kLaunchOutOfResources &&
       code != kCooperativeLaunchTooLarge) ||
      error->record.kind != format::EventKind::kLaunch) {
    return {};
  }
  const format::Shape& shape = error->record.detail.launch.shape;
  const Mistake mistake =
      find_mistake(shape, code, facts.evidence.gpu(error->device), error->record.kernel_limits);
  Verdict verdict(Cause::kLaunchConfig, mistake.confidence, "The driver refused to launch {}: {}.",
                  error->kernel != nullptr ? error->kernel->brief : "a kernel", mistake.fact);
  verdict.because("{} for grid {}, block {} and {} of shared memory.", error->text(),
                  dimensions_text(shape.grid), dimensions_text(shape.block),
                  bytes_text(shape.shared_bytes));

  verdict.advise("{}", mistake.remedy);
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
