#include "shim/platform/linux/signals.h"

#include <algorithm>
#include <array>

#include "shim/platform.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"

// glibc's own, past the shim's and any other preload's.
extern "C" int __sigaction(int number, const struct sigaction* action, struct sigaction* previous);

namespace gpushim::platform {
namespace {

using Action = struct sigaction;
using SetAction = int(int, const Action*, Action*);
using SetHandler = sighandler_t(int, sighandler_t);

constexpr std::array kCrashSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

constinit SetAction* next_sigaction = nullptr;
constinit SetHandler* next_signal = nullptr;
constinit SetHandler* next_sysv_signal = nullptr;

constinit SignalHandler* own_handler = nullptr;
// A child of vfork shares this memory but has signals of its own.
constinit uint32_t owner = 0;
// What the program believes to be installed, wherever the shim's handler is.
constinit std::array<Action, kCrashSignals.size()> programs_actions{};

// Null unless the shim may have taken the signal.
Action* programs_action(int number) {
  const auto* found = std::ranges::find(kCrashSignals, number);
  if (found == kCrashSignals.end() || load_acquire(own_handler) == nullptr) return nullptr;
  return &programs_actions[found - kCrashSignals.begin()];
}

bool is_own(sighandler_t handler) {
  return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(load_relaxed(own_handler));
}

void take(int number) {
  const KeepErrno keep;
  Action action{};
  if (load_relaxed(owner) != process_id() || __sigaction(number, nullptr, &action) != 0) return;
  const bool is_default = action.sa_handler == SIG_DFL;
  if (!is_default && (number != SIGBUS || is_own(action.sa_handler))) return;
  *programs_action(number) = action;
  if (action.sa_handler == SIG_IGN) action.sa_flags = SA_RESTART;
  action.sa_sigaction = own_handler;
  action.sa_flags = SA_SIGINFO | (is_default ? SA_ONSTACK : action.sa_flags & ~SA_RESETHAND);
  __sigaction(number, &action, nullptr);
}

sighandler_t set_handler(SetHandler* set, int number, sighandler_t handler) {
  sighandler_t previous = set(number, handler);
  if (const Action* believed = programs_action(number)) {
    if (is_own(previous)) previous = believed->sa_handler;
    take(number);
  }
  return previous;
}

}  // namespace

void find_signal_functions() {
  next_function(next_sigaction, "sigaction");
  next_function(next_signal, "signal");
  next_function(next_sysv_signal, "__sysv_signal");
}

void take_crash_signals(SignalHandler* handler) {
  store_relaxed(owner, process_id());
  store_release(own_handler, handler);
  for (const int number : kCrashSignals) take(number);
}

void return_crash_signals() {
  if (atomic_exchange(owner, 0) == 0) return;
  for (const int number : kCrashSignals) {
    Action present{};
    if (__sigaction(number, nullptr, &present) == 0 && is_own(present.sa_handler)) {
      __sigaction(number, programs_action(number), nullptr);
    }
  }
}

bool call_programs_handler(int number, siginfo_t* info, void* context) {
  const Action& action = *programs_action(number);
  if (action.sa_handler == SIG_DFL) return false;
  // The kernel lets nobody ignore a fault.
  if (action.sa_handler == SIG_IGN) return info->si_code <= 0;
  SignalHandler* const handler = action.sa_sigaction;
  if ((action.sa_flags & SA_RESETHAND) != 0) {
    restore_default_action(number);
    take(number);
  }
  // A handler of one parameter ignores the rest, as when the kernel calls it.
  handler(number, info, context);
  return true;
}

void restore_default_action(int number) {
  const Action by_default{};
  __sigaction(number, &by_default, nullptr);
}

GPUSHIM_EXPORT int sigaction(int number, const Action* action, Action* previous) noexcept {
  const int result = next_function(next_sigaction, "sigaction")(number, action, previous);
  const Action* believed = programs_action(number);
  if (result != 0 || believed == nullptr) return result;
  if (previous != nullptr && is_own(previous->sa_handler)) *previous = *believed;
  if (action != nullptr) take(number);
  return result;
}

GPUSHIM_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return set_handler(next_function(next_signal, "signal"), number, handler);
}

// What `signal` stands for in strict ISO C.
GPUSHIM_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return set_handler(next_function(next_sysv_signal, "__sysv_signal"), number, handler);
}

}  // namespace gpushim::platform
