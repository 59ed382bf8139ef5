#include "shim/platform/linux/signal_mask.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <initializer_list>

#include "shim/platform.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"

namespace gpushim::platform {
namespace {

using SetMask = int(int, const sigset_t*, sigset_t*);

constinit SetMask* next_pthread_sigmask = nullptr;
constinit SetMask* next_sigprocmask = nullptr;

// The process in which the thread writes to a trace. A child of vfork shares this memory, and has a
// mask of its own.
constinit thread_local uint32_t writes_in = 0;
constinit thread_local bool believes_blocked = false;
constinit thread_local bool are_deferred = false;

void change_real_mask(int how) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGBUS);
  next_function(next_pthread_sigmask, "pthread_sigmask")(how, &only, nullptr);
}

bool is_really_blocked() {
  sigset_t present;
  next_function(next_pthread_sigmask, "pthread_sigmask")(SIG_BLOCK, nullptr, &present);
  return sigismember(&present, SIGBUS) == 1;
}

int set_mask(SetMask* next, int how, const sigset_t* wanted, sigset_t* previous) {
  if (are_deferred) return previous != nullptr ? sigfillset(previous) : 0;
  if (writes_in == 0 || writes_in != process_id()) return next(how, wanted, previous);
  sigset_t real;
  if (wanted != nullptr) real = *wanted;
  const bool is_named = wanted != nullptr && sigismember(&real, SIGBUS) == 1;
  // Inside a handler it is really blocked, and the return will undo that unseen.
  if (is_named && how != SIG_UNBLOCK && !believes_blocked && is_really_blocked()) {
    return next(how, wanted, previous);
  }
  if (is_named && how != SIG_UNBLOCK) sigdelset(&real, SIGBUS);

  // Before the change, which may deliver a pending signal.
  const bool was_blocked = believes_blocked;
  if (is_named || (wanted != nullptr && how == SIG_SETMASK)) {
    believes_blocked = is_named && how != SIG_UNBLOCK;
  }
  const int result = next(how, wanted != nullptr ? &real : nullptr, previous);
  if (result != 0) believes_blocked = was_blocked;
  if (result == 0 && previous != nullptr && was_blocked) sigaddset(previous, SIGBUS);
  return result;
}

}  // namespace

void find_signal_mask_functions() {
  next_function(next_pthread_sigmask, "pthread_sigmask");
  next_function(next_sigprocmask, "sigprocmask");
}

void prepare_to_write_trace() {
  if (writes_in == process_id()) return;
  writes_in = process_id();
  believes_blocked = is_really_blocked();
  if (believes_blocked) change_real_mask(SIG_UNBLOCK);
}

SignalsDeferred::SignalsDeferred() {
  sigset_t all;
  sigfillset(&all);
  // The kernel kills a thread that raises one of these while it is blocked.
  for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) sigdelset(&all, own);
  next_function(next_pthread_sigmask, "pthread_sigmask")(SIG_BLOCK, &all, &before_);
  are_deferred = true;
}

SignalsDeferred::~SignalsDeferred() {
  are_deferred = false;
  next_function(next_pthread_sigmask, "pthread_sigmask")(SIG_SETMASK, &before_, nullptr);
}

bool believes_bus_errors_blocked() { return believes_blocked && writes_in == process_id(); }

void put_off_bus_error(void* context) {
  const KeepErrno keep;
  sigaddset(&static_cast<ucontext_t*>(context)->uc_sigmask, SIGBUS);
  // Not through the shim's own `kill`, which would record it.
  syscall(SYS_kill, getpid(), SIGBUS);
}

void restore_believed_mask() {
  if (believes_blocked && writes_in != 0) change_real_mask(SIG_BLOCK);
  if (writes_in == process_id()) writes_in = 0;
}

GPUSHIM_EXPORT int pthread_sigmask(int how, const sigset_t* wanted, sigset_t* previous) noexcept {
  return set_mask(next_function(next_pthread_sigmask, "pthread_sigmask"), how, wanted, previous);
}

GPUSHIM_EXPORT int sigprocmask(int how, const sigset_t* wanted, sigset_t* previous) noexcept {
  return set_mask(next_function(next_sigprocmask, "sigprocmask"), how, wanted, previous);
}

}  // namespace gpushim::platform
