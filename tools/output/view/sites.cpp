// Where the program was, and its lines of code.
#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/output/view/view.h"
#include "tools/symbols/source.h"
#include "tools/symbols/user_code.h"

namespace gpushim::view {
namespace {

// A framework's user has never seen the driver's names.
std::string call_text(const std::string& call) {
  constexpr std::pair<const char*, const char*> kKinds[] = {
      {"Synchronize", "a wait for the GPU"},
      {"Query", "a check on the GPU's progress"},
      {"MemAllocHost", "a pinned memory allocation"},
      {"MemHostAlloc", "a pinned memory allocation"},
      {"MemAlloc", "a GPU memory allocation"},
      {"MemCreate", "a GPU memory allocation"},
      {"Memcpy", "a copy"},
      {"GraphLaunch", "a CUDA graph's replay"},
      {"cuLaunch", "a kernel launch"},
      {"cuInit", "CUDA's start-up"}};
  for (const auto& [part, kind] : kKinds) {
    if (contains(call, part)) return fmt::format("{} ({})", kind, call);
  }
  return call;
}

std::string reported_text(const Process& process) {
  const Error& error = *process.failure;
  if (error.record.met_by_shim != 0)
    return fmt::format("to gpushim, when it waited for the GPU after {}:", call_text(error.call));
  for (const Suspect& suspect : process.window.suspects) {
    if (suspect.returned_fault)
      return fmt::format("by {}, which also waits for all earlier work:", call_text(error.call));
  }
  return fmt::format("only later, by {}, at:", call_text(error.call));
}

// The driver starts each line with bracketed fields, and ends with a line that repeats the code.
std::vector<std::string> telling_lines(const std::vector<std::string>& log) {
  std::vector<std::string> lines;
  for (std::string_view line : log) {
    while (line.starts_with('[') && contains(line, "]")) line.remove_prefix(line.find(']') + 1);
    if (line.starts_with(' ')) line.remove_prefix(1);
    if (!line.empty() && !line.starts_with("Returning ")) lines.emplace_back(line);
  }
  return lines;
}

Site failure_site(const Process& process, bool full) {
  const Error& error = *process.failure;
  const std::vector<std::string> log = split(error.driver_log, '\n');
  return {process.has_fault() ? "Reported" : "Failed",
          process.has_fault() ? reported_text(process) : "in " + call_text(error.call) + ':',
          error.stack, full ? log : telling_lines(log)};
}

Site crash_site(const Process& process) {
  const Ending& ending = process.ending;
  std::string text =
      fmt::format("{} on thread {}", signal_name(ending.code), ending.crashed_thread);
  const std::vector<Frame> frames = ending.crash_stack.native_frames();
  const auto origin = std::ranges::find_if_not(frames, is_language_runtime, &Frame::module);
  if (origin != frames.end()) text += ", at " + place_text(*origin, process.directory);
  return {"Crashed", text, ending.crash_stack};
}

Site call_site(const Ending& ending, const CallInFlight& call) {
  // A process that vanished left no time to measure to.
  const bool is_timed = call.nanoseconds && ending.kind != Ending::Kind::kVanished;
  return {"Threads",
          fmt::format("Thread {} {} inside {}{}", call.thread,
                      ending.kind == Ending::Kind::kRunning ? "is" : "was", call_text(call.call),
                      is_timed ? ", for " + duration_text(*call.nanoseconds) : ""),
          call.thread != ending.crashed_thread ? call.stack : Stack{}};
}

}  // namespace

std::string source_text(const Process& process, const Frame& frame) {
  return source_line(frame, process.directory, process.began_unix_ns);
}

std::string frame_text(const Process& process, const Frame& frame) {
  std::string place = place_text(frame, process.directory);
  if (frame.file.empty() || frame.module.empty()) return place;
  return fmt::format("{} ({})", place, frame.is_inlined ? "inlined" : base_name(frame.module));
}

std::vector<Line> own_lines(const Process& process, const Stack& stack, size_t most) {
  std::vector<Line> lines;
  for (const Frame& frame : user_frames(stack)) {
    if (lines.size() == most) break;
    lines.push_back({lines.empty() ? process.place(stack) : place_text(frame, process.directory),
                     source_text(process, frame)});
  }
  return lines;
}

Where where(const Process& process, const Answer& answer) {
  const Window& window = process.window;
  const std::vector<Line> lines = own_lines(process, answer.location, 1);
  Where found = {lines.empty() ? Line{} : lines[0], ""};
  const Suspect* likeliest =
      process.has_fault() && !answer.is_healthy ? window.likeliest() : nullptr;
  if (likeliest == nullptr) return found;
  if (lines.empty() && window.certainty == Certainty::kNone) {
    found.caveat = "Not known: the error came from one of the lines under Suspects.";
  } else if (answer.location == likeliest->line || answer.location == likeliest->forward) {
    const bool is_sure =
        window.certainty == Certainty::kProven || window.certainty == Certainty::kLine;
    if (!is_sure && !lines.empty()) found.caveat = "best guess";
  }
  return found;
}

Sites sites(const Process& process, bool full) {
  const Ending& ending = process.ending;
  Sites found;
  // With a core dump the driver aborts the process, and no call returns the error.
  if (process.failure && (!process.window.dump || process.failure->record.thread != 0))
    found.failure = {failure_site(process, full)};
  // After a failed call, the abort is only the program giving up.
  const bool gave_up = process.failure && ending.code == kAbortSignal;
  if (!ending.crash_stack.empty() && (full || !gave_up)) found.crash = {crash_site(process)};
  // The answer quotes the exception if it matters.
  if (full && !process.ending.exceptions.empty()) {
    const PythonException& exception = process.ending.exceptions.front();
    found.exception = {{"Raised", exception.headline(), exception.stack}};
  }
  const bool was_cut_short = !process.has_fault() && (ending.failed() || ending.interrupted());
  if (full || was_cut_short || ending.kind == Ending::Kind::kRunning) {
    for (const CallInFlight& call : process.activity.in_flight) {
      found.in_flight.push_back(call_site(ending, call));
    }
  }
  return found;
}

}  // namespace gpushim::view
