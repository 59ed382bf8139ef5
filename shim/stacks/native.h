#pragma once

#include "shim/stacks/known_stacks.h"
#include "shim/trace/trace.h"

namespace gpushim::stacks {

// Captures one thread's native stacks. All zero bytes is its initial state.
class NativeStacks {
 public:
  // The calling thread's stack, as its innermost frame. Nothing pins it.
  trace::Ref capture() { return capture(latest_run_); }
  // `run` is a guess, as KnownStacks::find takes it.
  trace::Ref capture(uint32_t& run);
  // The same, within the call that last made a capture.
  trace::Ref capture_again();

  void prefetch(uint32_t run) const { known_.prefetch(run); }

 private:
  trace::Ref unwind_and_record(const uintptr_t* anchor);
  trace::Ref module_of(uintptr_t address);

  KnownStacks known_;
  // Those stacks hold for this version of the code and the heap.
  uint32_t version_;
  trace::Ref latest_;
  uint32_t latest_run_;
  platform::UnwoundStack unwound_;
  platform::Module module_;
};

// Call when a library has been unloaded, since other code may now come to have its addresses.
void forget_native_code();

}  // namespace gpushim::stacks
