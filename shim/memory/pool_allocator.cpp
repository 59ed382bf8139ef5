#include "shim/memory/pool_allocator.h"

#include <algorithm>

#include "shim/base/handle_table.h"
#include "shim/base/lock.h"
#include "shim/base/per_process.h"
#include "shim/common/owner_names.h"
#include "shim/format/memory.h"
#include "shim/memory/host.h"

namespace gpushim::memory {
namespace {

using Pass = AllocatorCall::Pass;

enum Function { kExtend, kWithRetry, kRetry, kRetryDestructor, kFunctions };

// The last is never on the stack, and only dates the build: it was written after the allocator had
// begun to back off every time.
constexpr std::array<std::string_view, kFunctions> kSymbols = {
    "_ZN3tsl12BFCAllocator6ExtendE",
    "_ZN3tsl12BFCAllocator28AllocateRawInternalWithRetryE",
    "_ZN3tsl14AllocatorRetry11AllocateRawE",
    "_ZN3tsl14AllocatorRetryD",
};
using Allocator = std::array<platform::CodeRange, kFunctions>;

// The allocator's frames lie within this many of the driver's.
constexpr uint32_t kFramesSearched = 32;

// Too large for the stack. The trace's copy of the stack will not do, since it may have no room.
struct Scratch {
  platform::UnwoundStack stack;
  platform::Module module;
};

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Allocator> allocators_by_module;

Allocator allocator_in(const platform::Module& module) {
  const uint64_t key = mix(module.begin, module.modified_ns);
  std::unique_lock guard(lock);
  if (const Allocator* known = allocators_by_module.find(key)) return *known;
  guard.unlock();

  Allocator allocator{};
  platform::find_functions(module, kSymbols, allocator);
  guard.lock();
  allocators_by_module.set(key, allocator);
  return allocator;
}

[[gnu::noinline]] AllocatorCall examine_stack(Scratch& scratch) {
  __builtin_unwind_init();
  const uintptr_t anchor = 0;
  platform::unwind(&anchor, scratch.stack);
  const auto frames =
      std::span(scratch.stack.addresses).first(std::min(scratch.stack.depth, kFramesSearched));

  std::string_view owner;
  for (const uintptr_t frame : frames) {
    if (!platform::find_module(reinterpret_cast<void*>(frame - 1), scratch.module)) continue;
    owner = common::owner_of_library(scratch.module.path.data());
    if (!owner.empty()) break;
  }
  if (owner != format::kXla && owner != format::kTensorFlow) return {};

  const Allocator allocator = allocator_in(scratch.module);
  const auto is_in = [&](Function function) {
    return std::ranges::any_of(
        frames, [&](uintptr_t frame) { return allocator[function].holds(frame - 1); });
  };
  // Scratch space, and pools that were told not to retry, get one pass alone.
  const bool is_known = is_in(kExtend) && is_in(kWithRetry) && allocator[kRetry].end != 0;
  const Pass pass = is_in(kRetry) ? Pass::kRetry : Pass::kFirst;
  return {owner, is_known ? pass : Pass::kUnknown,
          std::ranges::none_of(allocator, [](const auto& range) { return range.end == 0; })};
}

}  // namespace

AllocatorCall find_allocator_call() {
  void* scratch = platform::reserve_pages(sizeof(Scratch));
  if (scratch == nullptr) return {};
  const AllocatorCall call = examine_stack(*static_cast<Scratch*>(scratch));
  platform::release_pages(scratch, sizeof(Scratch));
  return call;
}

}  // namespace gpushim::memory
