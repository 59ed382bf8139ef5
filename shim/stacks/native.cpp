#include "shim/stacks/native.h"

#include "shim/base/per_process.h"
#include "shim/stacks/python.h"

namespace gpushim::stacks {
namespace {

using format::Id;
using trace::Urgency;

struct KnownModule {
  uintptr_t begin;
  uintptr_t end;
  Id id;
};

GPUSHIM_PER_PROCESS uint64_t unloads = 0;
GPUSHIM_PER_PROCESS Lock modules_lock;
GPUSHIM_PER_PROCESS std::array<KnownModule, 256> modules{};
GPUSHIM_PER_PROCESS size_t modules_added = 0;

Id known_module(uintptr_t address) {
  const Guard guard(modules_lock);
  for (const KnownModule& module :
       std::span(modules).first(std::min(modules_added, modules.size()))) {
    if (address >= module.begin && address < module.end) return module.id;
  }
  return 0;
}

}  // namespace

void forget_native_code() {
  const Guard guard(modules_lock);
  modules_added = 0;
  atomic_add(unloads, 1);
}

[[gnu::hot, gnu::noinline, gnu::no_sanitize("address")]] Id NativeStacks::capture(Urgency urgency) {
  // Puts every callee-saved register on the stack, where a check can read a caller's frame pointer.
  __builtin_unwind_init();
  const uintptr_t anchor = 0;
  if (unloads_seen_ == load_relaxed(unloads)) [[likely]] {
    const std::optional<Id> stack = known_.find(&anchor);
    // A stack that found no room as routine may fit in the reserve.
    if (stack && (*stack != 0 || urgency == Urgency::kRoutine)) return *stack;
  }
  return unwind_and_record(&anchor, urgency);
}

[[gnu::noinline]] Id NativeStacks::unwind_and_record(const uintptr_t* anchor, Urgency urgency) {
  if (unloads_seen_ != load_relaxed(unloads)) {
    unloads_seen_ = load_relaxed(unloads);
    known_.clear();
  }
  platform::unwind(anchor, unwound_);

  Id stack = unwound_.is_cut_short ? trace::intern(format::NativeFrameRecord{}, urgency) : 0;
  for (uint32_t index = unwound_.depth; index-- > 0;) {
    const uintptr_t address = unwound_.addresses[index];
    const Id module = module_of(address - 1, urgency);
    stack = trace::intern(format::NativeFrameRecord{address, stack, module}, urgency);
    if (stack == 0) break;
  }
  known_.add(anchor, std::span(unwound_.deciding_words).first(unwound_.deciding_word_count), stack);
  return stack;
}

Id NativeStacks::module_of(uintptr_t address, Urgency urgency) {
  if (const Id id = known_module(address)) return id;
  if (!platform::find_module(reinterpret_cast<void*>(address), module_)) return 0;
  const format::Text path = trace::text(module_.path.data(), urgency);
  if (path.size == 0) return 0;
  const Id id =
      trace::intern(format::ModuleRecord{path, trace::binary(module_.build_id, urgency),
                                         module_.load_bias, module_.file_size, module_.modified_ns},
                    urgency);
  if (id == 0) return 0;
  // A program may load Python long after its first use of CUDA. A crash handler cannot look.
  if (urgency != Urgency::kFatal) find_interpreter();
  const Guard guard(modules_lock);
  modules[modules_added++ % modules.size()] = {module_.begin, module_.end, id};
  return id;
}

}  // namespace gpushim::stacks
