// The signals that ask a process to end: who sent each, and where the program was.
#include <ucontext.h>

#include <csignal>

#include "machine.h"
#include "shim/base/arena.h"
#include "shim/base/per_process.h"
#include "shim/objects/stack_recorder.h"
#include "shim/platform/linux/ending.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/program.h"
#include "shim/platform/linux/signals.h"
#include "shim/trace/process.h"

namespace gpushim::platform {
namespace {

// The interrupted thread may be in the middle of using its own.
GPUSHIM_PER_PROCESS StackRecorder* recorder = nullptr;
GPUSHIM_PER_PROCESS bool is_recorder_busy = false;

// Only the interpreter's own code leaves its frames half-changed. The native stack is not read,
// since that takes the loader's lock, which a stuck thread may hold for ever.
void add_python_stack(format::Stacks& stacks, const void* context) {
  if (recorder == nullptr || context == nullptr || locks_held != 0 || !has_stack_to_spare() ||
      is_in_interpreter(interrupted_at(*static_cast<const ucontext_t*>(context))) ||
      atomic_exchange(is_recorder_busy, true)) {
    return;
  }
  recorder->capture_python_into(stacks);
  store_release(is_recorder_busy, false);
}

void record_arrival(int number, const siginfo_t* info, const void* context) {
  const bool has_sender =
      info != nullptr &&
      (info->si_code == SI_USER || info->si_code == SI_QUEUE || info->si_code == SI_TKILL);
  const pid_t sender = has_sender ? info->si_pid : 0;
  format::SignalRecord& added = trace::begin_signal(
      number, sender, sender != 0 ? name_of_process(sender) : format::ShortName{});
  store_release(added.event, format::SignalEvent::kReceived);
  add_python_stack(added.stacks, context);
}

void on_termination(int number, siginfo_t* info, void* context) {
  const bool is_fatal = !has_programs_handler(number);
  if (trace::has_own_trace()) {
    const KeepErrno keep;
    record_arrival(number, info, context);
    if (is_fatal) trace::end_process(format::Ending::kSignalled, number);
  }
  if (!call_programs_handler(number, info, context)) raise_with_default_action(number);
}

}  // namespace

void watch_terminations() {
  recorder = make_zeroed_forever<StackRecorder>();
  take_termination_signals(on_termination);
}

}  // namespace gpushim::platform
