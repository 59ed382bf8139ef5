// Who ended whom: the signals that the program sends, and the statuses that it collects.
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "shim/hooks/startup.h"
#include "shim/objects/thread.h"
#include "shim/platform/linux/ending.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"
#include "shim/platform/linux/program.h"
#include "shim/platform/linux/relatives.h"
#include "shim/trace/process.h"

namespace gpushim::platform {
namespace {

using format::SignalEvent;

constinit decltype(kill)* next_kill = nullptr;
constinit decltype(killpg)* next_killpg = nullptr;
constinit decltype(wait)* next_wait = nullptr;
constinit decltype(waitpid)* next_waitpid = nullptr;
constinit decltype(wait3)* next_wait3 = nullptr;
constinit decltype(wait4)* next_wait4 = nullptr;
constinit decltype(waitid)* next_waitid = nullptr;

bool may_end_a_process(int signal) {
  constexpr std::array kOthers = {SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP,  SIGTTIN,
                                  SIGTTOU, SIGURG,  SIGPROF, SIGWINCH, SIGVTALRM};
  return signal > 0 && signal <= SIGSYS && std::ranges::count(kOthers, signal) == 0;
}

// Any other caller may be a signal handler, where no trace can be begun and no stack be read.
void record(SignalEvent event, int number, pid_t other, const void* caller) {
  Thread* const thread = is_in_interpreter(caller) ? current_thread() : nullptr;
  if (!trace::has_own_trace()) return;
  const bool has_name = event == SignalEvent::kSent && other > 0;
  format::SignalRecord& added =
      trace::begin_signal(number, other, has_name ? name_of_process(other) : format::ShortName{});
  if (thread != nullptr && event == SignalEvent::kSent) {
    thread->stacks.capture_python_into(added.stacks);
  }
  store_release(added.event, event);
}

// Before the signal goes, since it may end this process too.
void note_sending(pid_t target, int signal, const void* caller) {
  if (!may_end_a_process(signal) || !is_shim_active()) return;
  const KeepErrno keep;
  if (!has_run_begun() || (target > 0 && !is_alive(target))) return;
  // In this order, so that a trace which that begins is told of a signal to itself.
  record(SignalEvent::kSent, signal, target == 0 ? -getpgrp() : target, caller);
  tell_traces_of_signal(target, signal);
}

void note_ending(pid_t child, bool was_killed, int code, const void* caller) {
  if (!is_shim_active()) return;
  const KeepErrno keep;
  if (!has_run_begun()) return;
  tell_trace_of_ending(child, was_killed ? format::Ending::kSignalled : format::Ending::kExited,
                       code);
  if (code == 0 || (was_killed && code == SIGPIPE)) return;
  record(was_killed ? SignalEvent::kChildKilled : SignalEvent::kChildFailed, code, child, caller);
}

template <typename Wait>
pid_t collect(int* status, const void* caller, Wait wait_for) {
  int own = 0;
  if (status == nullptr) status = &own;
  const pid_t child = wait_for(status);
  if (child > 0 && WIFSIGNALED(*status)) note_ending(child, true, WTERMSIG(*status), caller);
  if (child > 0 && WIFEXITED(*status)) note_ending(child, false, WEXITSTATUS(*status), caller);
  return child;
}

}  // namespace

void find_functions_for_children() {
  next_function(next_kill, "kill");
  next_function(next_killpg, "killpg");
  next_function(next_wait, "wait");
  next_function(next_waitpid, "waitpid");
  next_function(next_wait3, "wait3");
  next_function(next_wait4, "wait4");
  next_function(next_waitid, "waitid");
}

GPUSHIM_EXPORT int kill(pid_t target, int signal) noexcept {
  note_sending(target, signal, __builtin_return_address(0));
  return next_function(next_kill, "kill")(target, signal);
}

GPUSHIM_EXPORT int killpg(pid_t group, int signal) noexcept {
  if (group >= 0) note_sending(-group, signal, __builtin_return_address(0));
  return next_function(next_killpg, "killpg")(group, signal);
}

GPUSHIM_EXPORT pid_t wait(int* status) {
  return collect(status, __builtin_return_address(0), next_function(next_wait, "wait"));
}

GPUSHIM_EXPORT pid_t waitpid(pid_t which, int* status, int options) {
  return collect(status, __builtin_return_address(0), [&](int* place) {
    return next_function(next_waitpid, "waitpid")(which, place, options);
  });
}

GPUSHIM_EXPORT pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return collect(status, __builtin_return_address(0), [&](int* place) {
    return next_function(next_wait3, "wait3")(place, options, usage);
  });
}

GPUSHIM_EXPORT pid_t wait4(pid_t which, int* status, int options, rusage* usage) noexcept {
  return collect(status, __builtin_return_address(0), [&](int* place) {
    return next_function(next_wait4, "wait4")(which, place, options, usage);
  });
}

GPUSHIM_EXPORT int waitid(idtype_t kind, id_t which, siginfo_t* info, int options) {
  const int result = next_function(next_waitid, "waitid")(kind, which, info, options);
  if (result != 0 || info == nullptr || info->si_pid == 0) return result;
  const bool was_killed = info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED;
  if (was_killed || info->si_code == CLD_EXITED) {
    note_ending(info->si_pid, was_killed, info->si_status, __builtin_return_address(0));
  }
  return result;
}

}  // namespace gpushim::platform
