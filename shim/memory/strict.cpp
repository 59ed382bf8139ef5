#include "shim/memory/strict.h"

#include <algorithm>
#include <cstdio>

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/common/owner_names.h"
#include "shim/memory/admission.h"
#include "shim/memory/back_off.h"
#include "shim/memory/host.h"
#include "shim/trace/process.h"

namespace gpushim::memory {
namespace {

enum Function { kExtend, kWithRetry, kRetry, kRetryDestructor, kFunctions };

// The last is never on the stack, and only dates the build. Old allocators back off once in their
// life, and the destructor was written after that had changed.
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
constinit thread_local BackOff back_off{};

bool is_known_to_retry(const Allocator& allocator) {
  return std::ranges::none_of(allocator, [](const auto& range) { return range.end == 0; });
}

Allocator allocator_in(const platform::Module& module, std::string_view owner) {
  const uint64_t key = mix(module.begin, module.modified_ns);
  std::unique_lock guard(lock);
  if (const Allocator* known = allocators_by_module.find(key)) return *known;
  guard.unlock();

  Allocator allocator{};
  platform::find_functions(module, kSymbols, allocator);
  if (!is_known_to_retry(allocator)) {
    trace::add_note({format::NoteKind::kPoolNotKnownToRetry, owner});
  }
  guard.lock();
  allocators_by_module.set(key, allocator);
  return allocator;
}

enum class Pass { kNone, kFirst, kRetry };

[[gnu::noinline]] Pass find_pass(Scratch& scratch) {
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
  if (owner != format::kXla && owner != format::kTensorFlow) return Pass::kNone;

  const Allocator allocator = allocator_in(scratch.module, owner);
  const auto is_in = [&](Function function) {
    return std::ranges::any_of(
        frames, [&](uintptr_t frame) { return allocator[function].holds(frame - 1); });
  };
  // Scratch space, and pools that were told not to retry, get one pass alone.
  if (!is_known_to_retry(allocator) || !is_in(kExtend) || !is_in(kWithRetry)) return Pass::kNone;
  return is_in(kRetry) ? Pass::kRetry : Pass::kFirst;
}

}  // namespace

bool is_refused_as_oversized(const Device& device, uint64_t bytes) {
  const uint64_t capacity = reported_total(device, device.total_bytes);
  Pass pass = Pass::kNone;
  if (bytes > small_region(capacity)) {
    if (void* scratch = platform::reserve_pages(sizeof(Scratch))) {
      pass = find_pass(*static_cast<Scratch*>(scratch));
      platform::release_pages(scratch, sizeof(Scratch));
    }
  }
  if (pass == Pass::kNone) {
    back_off = {};
    return false;
  }
  std::unique_lock guard(accounting_lock);
  const uint64_t held = device.live_bytes;
  guard.unlock();
  return back_off.refuses({bytes, held, capacity, pass == Pass::kRetry, platform::now()});
}

}  // namespace gpushim::memory
