#include "shim/stacks/native.h"

#include "shim/base/per_process.h"
#include "shim/stacks/python.h"
#include "shim/trace/process.h"

namespace gpushim::stacks {
namespace {

using trace::heap;
using trace::Ref;

struct KnownModule {
  uintptr_t begin;
  uintptr_t end;
  Ref ref;
  uint32_t version;
};

GPUSHIM_PER_PROCESS uint32_t unloads = 0;
GPUSHIM_PER_PROCESS Lock modules_lock;
GPUSHIM_PER_PROCESS std::array<KnownModule, 256> modules{};
GPUSHIM_PER_PROCESS size_t modules_added = 0;

// Both parts only rise.
uint32_t current_version() { return load_relaxed(unloads) + heap.version(); }

Ref known_module(uintptr_t address, uint32_t version) {
  const Guard guard(modules_lock);
  for (size_t age = 1; age <= std::min(modules_added, modules.size()); ++age) {
    const KnownModule& module = modules[(modules_added - age) % modules.size()];
    if (address >= module.begin && address < module.end && module.version == version) {
      return module.ref;
    }
  }
  return 0;
}

}  // namespace

void forget_native_code() { atomic_add(unloads, 1); }

[[gnu::hot, gnu::noinline, gnu::no_sanitize("address", "thread")]] Ref NativeStacks::capture(
    uint32_t& run) {
  // Puts every callee-saved register on the stack, where a check can read a caller's frame pointer.
  __builtin_unwind_init();
  const uintptr_t anchor = 0;
  if (version_ == current_version()) [[likely]] {
    if (const std::optional<Ref> stack = known_.find(&anchor, run)) return latest_ = *stack;
  }
  return latest_ = unwind_and_record(&anchor);
}

Ref NativeStacks::capture_again() { return version_ == current_version() ? latest_ : capture(); }

[[gnu::noinline]] Ref NativeStacks::unwind_and_record(const uintptr_t* anchor) {
  if (const uint32_t version = current_version(); version_ != version) {
    version_ = version;
    known_.clear();
  }
  platform::unwind(anchor, unwound_);

  Ref stack = unwound_.is_cut_short ? heap.intern(format::NativeFrameCell{}) : 0;
  for (uint32_t index = unwound_.depth; index-- > 0 && stack != trace::kLost;) {
    const uintptr_t address = unwound_.addresses[index];
    stack = heap.intern(format::NativeFrameCell{
        .caller = stack, .module = module_of(address - 1), .address = address});
  }
  known_.add(anchor, std::span(unwound_.deciding_words).first(unwound_.deciding_word_count), stack);
  return stack;
}

Ref NativeStacks::module_of(uintptr_t address) {
  if (const Ref known = known_module(address, version_)) return known;
  if (!platform::find_module(reinterpret_cast<void*>(address), module_)) return 0;
  const Ref file = heap.intern(format::FileCell{.path = trace::heap_text(module_.path.data()),
                                                .build_id = heap.intern_bytes(module_.build_id),
                                                .file_size = module_.file_size,
                                                .modified_ns = module_.modified_ns});
  const Ref module = heap.intern(format::ModuleCell{.file = file, .load_bias = module_.load_bias});
  // A program may load Python long after its first use of CUDA. A crash handler cannot look.
  if (load_relaxed(trace::process()->crashed_thread) == 0) find_interpreter();
  const Guard guard(modules_lock);
  modules[modules_added++ % modules.size()] = {module_.begin, module_.end, module, version_};
  return module;
}

}  // namespace gpushim::stacks
