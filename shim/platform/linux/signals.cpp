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

// The program's actions that the shim's handler takes the place of.
enum class Over { kDefault, kAnyButIgnoring, kAny };

struct Watched {
  int number;
  bool is_crash;
  Over over;
};

// Runtimes use the two user signals for their own ends, by the thousand.
constexpr std::array<Watched, 12> kWatched = {{
    {SIGSEGV, true, Over::kDefault},
    {SIGBUS, true, Over::kAny},
    {SIGILL, true, Over::kDefault},
    {SIGFPE, true, Over::kDefault},
    {SIGABRT, true, Over::kDefault},
    {SIGHUP, false, Over::kAnyButIgnoring},
    {SIGINT, false, Over::kAnyButIgnoring},
    {SIGQUIT, false, Over::kAnyButIgnoring},
    {SIGTERM, false, Over::kAnyButIgnoring},
    {SIGXCPU, false, Over::kAnyButIgnoring},
    {SIGUSR1, false, Over::kDefault},
    {SIGUSR2, false, Over::kDefault},
}};

constinit SetAction* next_sigaction = nullptr;
constinit SetHandler* next_signal = nullptr;
constinit SetHandler* next_sysv_signal = nullptr;
constinit SetHandler* next_sigset = nullptr;

constinit SignalHandler* on_crash = nullptr;
constinit SignalHandler* on_termination = nullptr;
// A child of vfork shares this memory but has signals of its own.
constinit uint32_t owner = 0;
// What the program believes to be installed, wherever the shim's handler is.
constinit std::array<Action, kWatched.size()> programs_actions{};

SignalHandler* handler_for(const Watched& signal) {
  return load_acquire(signal.is_crash ? on_crash : on_termination);
}

// Null unless the shim may have taken the signal.
Action* programs_action(int number) {
  const auto* found = std::ranges::find(kWatched, number, &Watched::number);
  if (found == kWatched.end() || handler_for(*found) == nullptr) return nullptr;
  return &programs_actions[found - kWatched.begin()];
}

bool is_own(sighandler_t handler) {
  const auto* address = reinterpret_cast<void*>(handler);
  return address != nullptr && (address == reinterpret_cast<void*>(load_relaxed(on_crash)) ||
                                address == reinterpret_cast<void*>(load_relaxed(on_termination)));
}

bool goes_over(const Watched& signal, sighandler_t handler) {
  // The kernel drops a container's first process's signals, unless it has a handler.
  if (handler == SIG_DFL) return signal.is_crash || process_id() != 1;
  return !is_own(handler) &&
         (signal.over == Over::kAny || (signal.over != Over::kDefault && handler != SIG_IGN));
}

void take(int number) {
  const KeepErrno keep;
  const Watched& signal = *std::ranges::find(kWatched, number, &Watched::number);
  Action action{};
  if (load_relaxed(owner) != process_id() || __sigaction(number, nullptr, &action) != 0 ||
      handler_for(signal) == nullptr || !goes_over(signal, action.sa_handler)) {
    return;
  }
  const bool is_default = action.sa_handler == SIG_DFL;
  *programs_action(number) = action;
  if (action.sa_handler == SIG_IGN) action.sa_flags = SA_RESTART;
  action.sa_sigaction = handler_for(signal);
  // An overflowed stack has no room for a handler, and nor has a goroutine's.
  action.sa_flags = SA_SIGINFO | (is_default ? SA_ONSTACK | (action.sa_flags & SA_RESTART)
                                             : action.sa_flags & ~SA_RESETHAND);
  __sigaction(number, &action, nullptr);
}

// `siginterrupt` changes the installed action out of the shim's sight.
Action as_believed(int number, const Action& installed) {
  Action believed = *programs_action(number);
  if (believed.sa_handler != SIG_IGN) {
    believed.sa_flags = (believed.sa_flags & ~SA_RESTART) | (installed.sa_flags & SA_RESTART);
  }
  return believed;
}

void take_all(SignalHandler*& own, SignalHandler* handler) {
  store_relaxed(owner, process_id());
  store_release(own, handler);
  for (const Watched& signal : kWatched) take(signal.number);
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
  next_function(next_sigset, "sigset");
}

void take_crash_signals(SignalHandler* handler) { take_all(on_crash, handler); }
void take_termination_signals(SignalHandler* handler) { take_all(on_termination, handler); }

void return_signals() {
  if (atomic_exchange(owner, 0) == 0) return;
  for (const Watched& signal : kWatched) {
    Action present{};
    if (__sigaction(signal.number, nullptr, &present) == 0 && is_own(present.sa_handler)) {
      const Action believed = as_believed(signal.number, present);
      __sigaction(signal.number, &believed, nullptr);
    }
  }
}

bool has_stack_to_spare() {
  constexpr uintptr_t kNeeded = 12 << 10;
  stack_t alternate{};
  sigaltstack(nullptr, &alternate);
  const auto here = reinterpret_cast<uintptr_t>(&alternate);
  return (alternate.ss_flags & SS_ONSTACK) == 0 ||
         here - reinterpret_cast<uintptr_t>(alternate.ss_sp) >= kNeeded;
}

bool has_programs_handler(int number) { return programs_action(number)->sa_handler != SIG_DFL; }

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

// It would otherwise stay pending after the handler, if only `ppoll` or its like had let it in.
void raise_with_default_action(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  restore_default_action(number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(number);
}

GPUSHIM_EXPORT int sigaction(int number, const Action* action, Action* previous) noexcept {
  const int result = next_function(next_sigaction, "sigaction")(number, action, previous);
  if (result != 0 || programs_action(number) == nullptr) return result;
  if (previous != nullptr && is_own(previous->sa_handler))
    *previous = as_believed(number, *previous);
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

GPUSHIM_EXPORT sighandler_t sigset(int number, sighandler_t handler) noexcept {
  return set_handler(next_function(next_sigset, "sigset"), number, handler);
}

// glibc's other names for those.
GPUSHIM_EXPORT sighandler_t bsd_signal(int number, sighandler_t handler) noexcept {
  return signal(number, handler);
}

GPUSHIM_EXPORT sighandler_t ssignal(int number, sighandler_t handler) noexcept {
  return signal(number, handler);
}

GPUSHIM_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
  return __sysv_signal(number, handler);
}

}  // namespace gpushim::platform
