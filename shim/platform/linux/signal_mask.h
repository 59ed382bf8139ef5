// The kernel kills a thread that faults with SIGBUS blocked, and a truncated trace raises that. So
// a thread that writes to the trace never really blocks it, and is only told that it does.
#pragma once

#include <csignal>

namespace gpushim::platform {

// Finds the functions behind the shim's. A signal handler cannot.
void find_signal_mask_functions();

bool believes_bus_errors_blocked();

// For the handler: leaves a SIGBUS that was sent to such a thread pending, as the kernel would.
void put_off_bus_error(void* context);

// libunwind blocks every signal and unblocks it again at each frame, which is most of its cost.
// While this lives, signals from outside wait, and the thread's requests to change that do nothing.
class SignalsDeferred {
 public:
  SignalsDeferred();
  SignalsDeferred(const SignalsDeferred&) = delete;
  SignalsDeferred& operator=(const SignalsDeferred&) = delete;
  ~SignalsDeferred();

 private:
  sigset_t before_;
};

// Gives the thread the mask that it believes it has, for a new program or a child to inherit.
void restore_believed_mask();

}  // namespace gpushim::platform
