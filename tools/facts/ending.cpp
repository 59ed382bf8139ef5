#include "tools/facts/ending.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "shim/format/windows.h"

namespace gpushim {
namespace {

enum class Origin { kOther, kCrash, kOutside };

struct Signal {
  int32_t number;
  const char* name;
  Origin origin;
  const char* meaning = "";
};

constexpr int32_t kSegmentationFault = 11;

constexpr const char* kWarningOfLimit =
    "Schedulers send that signal to warn of the time limit, and it kills a program that does not "
    "handle it.";

constexpr std::array<Signal, 18> kSignals = {{
    {1, "SIGHUP", Origin::kOutside,
     "SIGHUP usually means that the job's terminal or SSH connection closed."},
    {kInterruptSignal, "SIGINT", Origin::kOther},
    {kQuitSignal, "SIGQUIT", Origin::kOutside,
     "SIGQUIT usually comes from Ctrl-\\ in the terminal."},
    {4, "SIGILL", Origin::kCrash},
    {5, "SIGTRAP", Origin::kCrash},
    {kAbortSignal, "SIGABRT", Origin::kCrash},
    {7, "SIGBUS", Origin::kCrash},
    {8, "SIGFPE", Origin::kCrash},
    {kKillSignal, "SIGKILL", Origin::kOutside,
     "SIGKILL usually comes from the OOM killer (the host ran out of RAM), a scheduler whose grace "
     "period has passed, or `kill -9`."},
    {10, "SIGUSR1", Origin::kOutside, kWarningOfLimit},
    {kSegmentationFault, "SIGSEGV", Origin::kCrash},
    {12, "SIGUSR2", Origin::kOutside, kWarningOfLimit},
    {13, "SIGPIPE", Origin::kOther},
    {14, "SIGALRM", Origin::kOther},
    {kTerminateSignal, "SIGTERM", Origin::kOutside,
     "SIGTERM usually comes from a scheduler's time limit or preemption, a container being "
     "stopped, or `kill`."},
    {24, "SIGXCPU", Origin::kOutside,
     "SIGXCPU means that the process used up its limit of CPU time."},
    {25, "SIGXFSZ", Origin::kOther},
    {31, "SIGSYS", Origin::kOther},
}};

struct WindowsException {
  uint32_t code;
  const char* meaning;
};

constexpr std::array<WindowsException, 13> kWindowsExceptions = {{
    {0x80000003, "a breakpoint"},
    {0xC0000005, "an access violation"},
    {0xC0000006, "a mapped file could not be read"},
    {0xC000001D, "an illegal instruction"},
    {0xC0000094, "a division by zero"},
    {0xC00000FD, "a stack overflow"},
    {0xC0000135, "a DLL that it imports is missing"},
    {0xC0000139, "a DLL that it imports lacks a function"},
    {0xC0000142, "a DLL failed to start"},
    {0xC0000374, "heap corruption"},
    // Windows calls it a stack buffer overrun, but it is what abort() raises.
    {0xC0000409, "an abort"},
    {0xC06D007E, "a delay-loaded DLL is missing"},
    {0xE06D7363, "an uncaught C++ exception"},
}};

std::string windows_exception_name(uint32_t code) {
  for (const WindowsException& exception : kWindowsExceptions) {
    if (exception.code == code) return fmt::format("0x{:X} ({})", code, exception.meaning);
  }
  return fmt::format("0x{:X}", code);
}

Signal find_signal(int32_t number) {
  for (const Signal& signal : kSignals) {
    if (signal.number == number) return signal;
  }
  return {number, nullptr, Origin::kOther};
}

format::Time last_sign_of_life(const Trace& trace) {
  format::Time time = trace.process.started;
  for (const auto& event : trace.events) time = std::max(time, event.time);
  for (const auto& thread : trace.threads) time = std::max(time, thread.entered);
  for (const auto& thread : trace.threads) time = std::max(time, thread.library_entered);
  for (const auto& note : trace.notes) time = std::max(time, note.time);
  for (const auto& signal : trace.signals) time = std::max(time, signal.time);
  for (const auto& kind : trace.exceptions) time = std::max(time, kind.last);
  for (const auto& each : trace.collectives) time = std::max(time, each.time);
  for (const auto& each : trace.communicators) time = std::max(time, each.last_checked);
  for (const auto& handle : trace.handles) time = std::max(time, handle.left);
  for (const auto& error : trace.errors) time = std::max(time, error.latest[error.count % 2].time);
  return trace.fault ? std::max(time, trace.fault->failure.time) : time;
}

// Another host's monotonic clock means nothing here, so its trace is placed by the calendar.
format::Time present(const Trace& trace, const os::Instant& now) {
  if (!now.boot_id.empty() && trace.text(trace.process.boot_id).starts_with(now.boot_id)) {
    return now.monotonic_ns;
  }
  return trace.process.started + elapsed(trace.process.started_unix_ns, now.unix_ns);
}

// A prompt, a notebook and a test runner each keep the last exception that they showed, and release
// 0.1.0 recorded it all the same. One that was not caught went through the script's own top level.
bool was_ended_by(const PythonException& exception, const Ending& ending) {
  // Python's own. A program's excepthook may choose another.
  const bool has_its_status = ending.kind == Ending::Kind::kExited && ending.code == 1;
  const std::vector<Frame> frames = exception.stack.python_frames();
  if (frames.empty()) return has_its_status;
  const Frame& top = frames.back();
  // `python - < script` looks like the prompt.
  const bool is_script = !top.file.starts_with('<') || top.file == "<string>" ||
                         (top.file == "<stdin>" && has_its_status);
  const bool has_gone_wrong = ending.is_running() || ending.failed();
  return (top.function == "_run_module_as_main" || (top.function == "<module>" && is_script)) &&
         (has_its_status || (has_gone_wrong && exception.type != "KeyboardInterrupt"));
}

ExceptionChain find_exceptions(const Trace& trace, TraceSymbols& symbols, const Ending& ending) {
  constexpr size_t kLongestChain = 16;
  std::vector<PythonException> chain;
  for (const format::NoteRecord& note : trace.notes) {
    if (note.kind != format::NoteKind::kException) continue;
    // A debugger or a prompt may have left an earlier chain.
    if (note.number == 0) chain.clear();
    if (chain.size() == kLongestChain) continue;
    chain.push_back({std::string(trace.text(note.name).substr(0, 256)),
                     std::string(trace.text(note.value).substr(0, 8192)),
                     symbols.stack(note.stacks), note.time});
  }
  if (!chain.empty() && !was_ended_by(chain[0], ending)) chain.clear();
  return ExceptionChain(std::move(chain));
}

// A program may be given minutes to save its work before SIGKILL. A signal long before any other
// ending was one that it is used to.
std::optional<SignalEvent> find_last_straw(const std::vector<SignalEvent>& signals,
                                           const Ending& ending) {
  const bool was_signalled = ending.kind == Ending::Kind::kSignalled;
  const bool was_forced =
      ending.kind == Ending::Kind::kVanished || (was_signalled && ending.code == kKillSignal);
  const uint64_t patience = (was_forced ? 300 : 60) * kOneSecond;
  if (!was_signalled && !was_forced && (ending.kind != Ending::Kind::kExited || ending.code == 0)) {
    return std::nullopt;
  }
  for (const SignalEvent& each : signals) {
    if (each.kind != format::SignalEvent::kReceived) continue;
    const bool is_fatal = was_signalled && each.number == ending.code;
    const bool is_request = each.number == kTerminateSignal || each.number == kQuitSignal ||
                            (each.number == kInterruptSignal && ending.exceptions.empty());
    if ((is_fatal || is_request) && elapsed(each.time, ending.time) <= patience) return each;
  }
  return std::nullopt;
}

void find_kind(const Trace& trace, TraceSymbols& symbols, const os::Instant& now, Ending& ending) {
  const format::ProcessRecord& process = trace.process;
  const format::SentSignal& last_sent = process.sent_signals.back();
  ending.time = process.ended;
  if (process.ending == format::Ending::kExited || process.ending == format::Ending::kSignalled) {
    ending.kind = process.ending == format::Ending::kExited ? Ending::Kind::kExited
                                                            : Ending::Kind::kSignalled;
    ending.code = process.ending_code;
    ending.crashed_thread = process.crashed_thread;
    ending.was_sent = trace.note(format::NoteKind::kSignalSender) != nullptr;
    ending.crash_stack =
        symbols.stack_or_inferred(process.crash_stacks, process.crashed_thread, process.ended);
  } else if (process.ending == format::Ending::kReplaced) {
    ending.kind = Ending::Kind::kReplaced;
  } else if (trace.is_live) {
    ending.kind = Ending::Kind::kRunning;
    ending.time = present(trace, now);
  } else if (last_sent.signal == kKillSignal) {
    ending.kind = Ending::Kind::kSignalled;
    ending.code = kKillSignal;
  } else if (trace.note(format::NoteKind::kExitsUnseen) != nullptr) {
    ending.kind = Ending::Kind::kExited;
    ending.is_status_unknown = true;
  }
  if (ending.kind == Ending::Kind::kSignalled && ending.code == kKillSignal &&
      last_sent.signal == kKillSignal) {
    ending.time = last_sent.time;
  }
  ending.was_collected = ending.time == 0 && process.collected != 0;
  if (ending.time == 0) ending.time = std::max(process.collected, last_sign_of_life(trace));
}

}  // namespace

format::Time Ending::failed_at() const {
  return !exceptions.empty() && exceptions[0].time != 0 ? exceptions[0].time : time;
}

bool Ending::may_be_due_to(format::Time then) const {
  const bool is_possible = exceptions.empty() || exceptions.relevance() == Relevance::kHinted;
  return failed() &&
         (exceptions.relevance() >= Relevance::kNamed || (is_possible && came_soon_after(then)));
}

bool Ending::confirms(format::Time then) const {
  const bool is_loose =
      exceptions.relevance() == Relevance::kNamed || exceptions.is_about(Topic::kOutOfMemory);
  return exceptions.relevance() == Relevance::kStated || (is_loose && came_soon_after(then));
}

bool Ending::crashed() const {
  if (kind == Kind::kExited) return format::is_windows_crash(code);
  return kind == Kind::kSignalled && find_signal(code).origin == Origin::kCrash && !was_sent;
}

bool Ending::left_no_stack() const {
  return kind == Kind::kExited && crashed() && crashed_thread == 0;
}

bool Ending::killed() const {
  // What a program raises on its way out is no failure of its own, unless the GPU says so.
  const bool gave_way = signal && !interrupted() &&
                        (exceptions.empty() || (signal->time < exceptions[0].time &&
                                                exceptions.relevance() != Relevance::kStated));
  if (gave_way || !exceptions.empty()) return gave_way;
  return kind == Kind::kVanished ||
         (kind == Kind::kSignalled && (find_signal(code).origin == Origin::kOutside || was_sent));
}

bool Ending::interrupted() const {
  if (signal && signal->number == kInterruptSignal) return !signal->is_from_job;
  return (kind == Kind::kSignalled && code == kInterruptSignal) ||
         (kind == Kind::kExited && (code == 128 + kInterruptSignal ||
                                    static_cast<uint32_t>(code) == format::kWindowsControlC));
}

bool Ending::failed() const {
  const bool is_well = kind == Kind::kRunning || kind == Kind::kReplaced ||
                       (kind == Kind::kExited && code == 0) || interrupted();
  return !is_well || !exceptions.empty();
}

std::string Ending::text() const {
  if (interrupted()) return "was interrupted (Ctrl-C)";
  switch (kind) {
    case Kind::kRunning:
      return "is still running";
    case Kind::kReplaced:
      return "was replaced by another program (exec)";
    case Kind::kVanished:
      return "died with no exit status recorded";
    case Kind::kExited:
      if (crashed()) break;
      if (is_status_unknown) return "ended with an unknown status";
      return code == 0 ? "exited normally" : fmt::format("exited with status {}", code);
    case Kind::kSignalled:
      break;
  }
  if (code == kAbortSignal && !was_sent) return "aborted";
  return fmt::format("{} {}{}", crashed() ? "crashed with" : "was killed by", signal_name(code),
                     crashed() && code == kSegmentationFault ? " (segfault)" : "");
}

Ending find_ending(const Trace& trace, TraceSymbols& symbols, const os::Instant& now,
                   const std::vector<SignalEvent>& signals, const std::vector<Caught>& caught,
                   const Caught* passed_on) {
  Ending ending;
  find_kind(trace, symbols, now, ending);
  ending.exceptions = find_exceptions(trace, symbols, ending);
  ending.signal = find_last_straw(signals, ending);
  const Caught* unrecovered =
      passed_on != nullptr ? passed_on : find_unrecovered(trace, caught, ending);
  if (unrecovered == nullptr) return ending;

  ending.caught = *unrecovered;
  std::vector<PythonException> chain = ending.exceptions;
  chain.insert(chain.end(), unrecovered->latest.begin(), unrecovered->latest.end());
  chain[ending.exceptions.size()].time = unrecovered->last;
  ending.exceptions = ExceptionChain(std::move(chain));
  return ending;
}

std::string_view signal_meaning(int32_t number) { return find_signal(number).meaning; }

std::string signal_name(int32_t number) {
  if (format::is_windows_crash(number)) return windows_exception_name(number);
  const char* name = find_signal(number).name;
  return name != nullptr ? name : fmt::format("signal {}", number);
}

}  // namespace gpushim
