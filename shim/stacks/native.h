#pragma once

#include "shim/stacks/known_stacks.h"
#include "shim/trace/trace.h"

namespace gpushim::stacks {

// Captures one thread's native stacks. All zero bytes is its initial state.
class NativeStacks {
 public:
  // The calling thread's stack, as the id of its innermost frame, or 0 if the trace has no room.
  format::Id capture(trace::Urgency urgency);

 private:
  format::Id unwind_and_record(const uintptr_t* anchor, trace::Urgency urgency);
  format::Id module_of(uintptr_t address, trace::Urgency urgency);

  KnownStacks known_;
  uint64_t unloads_seen_;
  platform::UnwoundStack unwound_;
  platform::Module module_;
};

// Call when a library has been unloaded, since other code may now come to have its addresses.
void forget_native_code();

}  // namespace gpushim::stacks
