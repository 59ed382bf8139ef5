// How a process ended, and how long it ran.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/facts/exception.h"
#include "tools/platform/host.h"
#include "tools/symbols/symbols.h"

namespace gpushim {

// As Linux numbers them, whichever system reads the trace.
inline constexpr int32_t kInterruptSignal = 2;
inline constexpr int32_t kAbortSignal = 6;
inline constexpr int32_t kKillSignal = 9;
inline constexpr int32_t kTerminateSignal = 15;

inline constexpr uint64_t kOneSecond = 1'000'000'000;

struct Ending {
  enum class Kind { kRunning, kExited, kSignalled, kVanished, kReplaced };

  Kind kind = Kind::kVanished;
  // The exit status, or the signal's number.
  int32_t code = 0;
  // On the trace's clock: the present if it is running, and its last sign of life if it vanished.
  format::Time time = 0;
  // Zero and empty unless the shim caught the signal.
  uint32_t crashed_thread = 0;
  Stack crash_stack;
  // Another process sent the signal, though it is of a kind that a crash raises.
  bool was_sent = false;
  // Empty unless the main thread died of one. It may then have been killed, or got stuck.
  ExceptionChain exceptions;

  bool is_running() const { return kind == Kind::kRunning; }
  // When its exception ended it, or else when it ended.
  format::Time failed_at() const;
  // Whether that was within the time of a traceback, a checkpoint and a framework's teardown.
  bool came_soon_after(format::Time then) const {
    return elapsed(then, failed_at()) <= 60 * kOneSecond;
  }
  // Whether it can be put down to something that programs often get over, such as finding no GPU.
  bool may_be_due_to(format::Time then) const;
  // Whether its exception bears that out. A loose word does so only if it came soon after.
  bool confirms(format::Time then) const;

  // By a signal that the program's own code raises, such as SIGSEGV or SIGABRT, or by an
  // exception on Windows.
  bool crashed() const;
  // A crash on Windows that no handler saw, as none sees an abort.
  bool left_no_stack() const;
  // By something outside, other than Ctrl-C.
  bool killed() const;
  bool interrupted() const;
  bool failed() const;
  // Completes "train.py ...", as in "aborted" or "exited with status 1".
  std::string text() const;
};

Ending find_ending(const Trace& trace, TraceSymbols& symbols, const os::Instant& now);

// Also names the exit code of a crash on Windows.
std::string signal_name(int32_t number);

}  // namespace gpushim
