// The signal that ends a crashing process, with its stacks.
#include <csignal>

#include "shim/base/arena.h"
#include "shim/base/per_process.h"
#include "shim/base/settings.h"
#include "shim/objects/thread.h"
#include "shim/platform/linux/ending.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/signal_mask.h"
#include "shim/platform/linux/signals.h"
#include "shim/platform/linux/trace_file.h"
#include "shim/probes/libraries.h"
#include "shim/trace/process.h"

namespace gpushim::platform {
namespace {

// For the crash alone: the thread may have none of its own, or be in the middle of using it.
GPUSHIM_PER_PROCESS StackRecorder* crash_stacks = nullptr;
GPUSHIM_PER_PROCESS uint32_t watched_pid = 0;
GPUSHIM_PER_PROCESS bool has_crashed = false;
GPUSHIM_PER_PROCESS bool has_lost_file = false;

// The signal that this thread is recording.
constinit thread_local int dying_of = 0;

bool is_from_another_process(const siginfo_t* info) {
  return info != nullptr && (info->si_code == SI_USER || info->si_code == SI_QUEUE) &&
         static_cast<uint32_t>(info->si_pid) != process_id();
}

void record_crash(int number, const siginfo_t* info) {
  if (watched_pid != process_id() || atomic_exchange(has_crashed, true)) return;
  format::ProcessRecord& process = *trace::process();
  process.crashed_thread = thread_id();
  // First, since reading a damaged stack may itself end the process.
  trace::end_process(format::Ending::kSignalled, number);
  if (crash_stacks == nullptr || locks_held != 0 || !has_stack_to_spare()) return;
  if (is_from_another_process(info)) {
    trace::add_note({.kind = format::NoteKind::kSignalSender, .number = info->si_pid});
  }
  crash_stacks->capture_into(process.crash_stacks);
  probes::list_libraries();
}

// Another thread that faults meanwhile tries again until the mapping has been replaced.
void survive_lost_file() {
  if (atomic_exchange(has_lost_file, true)) return;
  detach_trace();
  say("no longer recording: the trace was truncated, or its disk has failed");
}

[[noreturn]] void die_at_once(int number) {
  raise_with_default_action(number);
  __builtin_trap();
}

void on_crash(int number, siginfo_t* info, void* context) {
  const bool is_from_processor = info != nullptr && info->si_code > 0;
  if (number == SIGBUS && is_from_processor && is_in_trace(info->si_addr)) {
    return survive_lost_file();
  }
  // Reading a damaged stack has faulted, which must not change how the process ends.
  if (dying_of != 0) die_at_once(dying_of);
  // siglongjmp can change the mask unseen, so a fault goes to the program's handler in any case.
  if (number == SIGBUS && !is_from_processor && believes_bus_errors_blocked()) {
    return put_off_bus_error(context);
  }
  if (call_programs_handler(number, info, context)) return;

  const KeepErrno keep;
  dying_of = number;
  record_crash(number, info);
  dying_of = 0;
  restore_default_action(number);
  // A fault happens again on return, and then the core dump has its true address.
  if (!is_from_processor || number == SIGBUS) std::raise(number);
}

}  // namespace

void watch_crashes() {
  watched_pid = process_id();
  crash_stacks = make_zeroed_forever<StackRecorder>();
  take_crash_signals(on_crash);
}

}  // namespace gpushim::platform
