#include "tools/output/text/text.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/output/text/text_sections.h"
#include "tools/symbols/user_code.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace text {
namespace {

void write_headline(const View& view) {
  const Process& process = view.process;
  const std::string of_size = process.job.size != 0 ? fmt::format(" of {}", process.job.size) : "";
  const bool vanished = process.ending.kind == Ending::Kind::kVanished;
  view.page.line(fmt::format("{} ({}pid {}{}) {} after {}{}", process.name(),
                             process.rank ? fmt::format("rank {}{}, ", *process.rank, of_size) : "",
                             process.pid, process.host.empty() ? "" : " on " + process.host,
                             process.ending.text(), vanished ? "at least " : "",
                             duration_text(process.duration_ns())),
                 Style::kStrong);
}

void write_cause(const View& view) {
  const Verdict& verdict = view.report.verdict;
  view.page.section(verdict.is_healthy() ? "Result" : "Cause");
  std::string summary = verdict.summary;
  if (verdict.cause == "unknown") {
    summary.insert(0, "Unknown. ");
  } else if (verdict.confidence != Confidence::kCertain) {
    summary.insert(0, verdict.confidence == Confidence::kLikely ? "Likely: " : "Possible: ");
  }
  view.page.paragraph(summary, verdict.is_healthy() ? Style::kPlain : Style::kBad);
  for (const std::string& sentence : verdict.evidence) view.page.paragraph(sentence);
  for (const std::string& sentence : verdict.ruled_out) view.page.paragraph(sentence);
}

std::string noticed_text(const Process& process) {
  const Error& error = *process.failure;
  if (error.record.met_by_shim != 0)
    return fmt::format("in the shim's own wait after {}.", error.call);
  for (const Suspect& suspect : process.window.suspects) {
    if (suspect.returned_fault)
      return fmt::format("in {}, which waits for its own work and for all before it.", error.call);
  }
  return fmt::format("in {}. GPU errors surface late, so this line need not be the culprit.",
                     error.call);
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

void write_failure(const View& view) {
  constexpr size_t kLogLinesShown = 3;
  if (!view.process.failure) return;
  const Error& error = *view.process.failure;
  const bool is_fault = view.process.has_fault();
  view.page.section(is_fault ? "Noticed" : "Failed");
  view.page.paragraph(is_fault ? noticed_text(view.process) : "in " + error.call);
  write_stack(view, error.stack);

  view.page.section("Driver");
  std::vector<std::string> log = split(error.driver_log, '\n');
  if (!view.full) log = telling_lines(log);
  // The last lines are the ones about this failure.
  const size_t hidden = log.size() - view.shown(log.size(), kLogLinesShown);
  for (size_t index = hidden; index < log.size(); ++index) view.page.paragraph(log[index]);
  write_remainder(view, hidden, "earlier line");
}

void write_crash(const View& view) {
  const Ending& ending = view.process.ending;
  // After a failed call, the abort is only the program giving up.
  if (ending.crash_stack.empty() ||
      (view.process.failure && ending.code == kAbortSignal && !view.full))
    return;
  view.page.section("Crashed");
  const std::vector<Frame> frames = ending.crash_stack.native_frames();
  const auto origin = std::find_if(frames.begin(), frames.end(), [](const Frame& frame) {
    return !is_language_runtime(frame.module);
  });
  view.page.paragraph(fmt::format(
      "{} on thread {}{}", signal_name(ending.code), ending.crashed_thread,
      origin != frames.end() ? ", at " + place_text(*origin, view.process.directory) : ""));
  write_stack(view, ending.crash_stack);
}

void write_in_flight(const View& view) {
  constexpr size_t kCallsShown = 3;
  const Ending& ending = view.process.ending;
  const bool is_running = ending.kind == Ending::Kind::kRunning;
  const bool is_beside_the_point =
      view.process.has_fault() || !(ending.failed() || ending.interrupted());
  if (!is_running && is_beside_the_point && !view.full) return;
  const std::vector<CallInFlight>& calls = view.process.activity.in_flight;
  const size_t shown = view.shown(calls.size(), kCallsShown);
  view.page.section("In call");
  for (size_t index = 0; index < shown; ++index) {
    const CallInFlight& call = calls[index];
    // A process that vanished left no time to measure to.
    const bool is_timed = call.nanoseconds && ending.kind != Ending::Kind::kVanished;
    view.page.paragraph(fmt::format("Thread {} {} in {}{}", call.thread, is_running ? "is" : "was",
                                    call.call,
                                    is_timed ? ", for " + duration_text(*call.nanoseconds) : ""));
    if (call.thread != ending.crashed_thread) write_stack(view, call.stack);
  }
  write_remainder(view, calls.size() - shown, "more thread");
}

void write_errors(const View& view) {
  std::vector<Row> rows;
  for (const Error& error : view.process.errors) {
    rows.push_back({{error.call},
                    {error.label()},
                    {"x" + number_text(error.count)},
                    {outcome_name(error.outcome)},
                    {view.process.place(error.stack)}});
  }
  view.page.section("Errors");
  view.page.table(rows);
}

// What the shim changes is how memory is allocated.
bool may_be_about_memory(const Process& process) {
  return process.failure &&
         (process.failure->code == kOutOfMemory || process.failure->is_library_handle());
}

void write_changes(const View& view) {
  view.page.section("Changed");
  std::vector<std::string> changes;
  for (const ChangedVariable& change : view.process.changes) {
    changes.push_back(fmt::format("{}={}{}", change.name, change.value,
                                  change.previous ? " (was " + *change.previous + ")" : ""));
  }
  if (changes.empty()) return;
  view.page.paragraph(
      fmt::format("The shim set {}. GPUSHIM_GROWTH=off changes nothing.", joined(changes, ", ")));
}

void write_warnings(const View& view) {
  constexpr size_t kWarningsShown = 4;
  const std::vector<std::string>& warnings = view.report.warnings;
  const size_t shown = view.shown(warnings.size(), kWarningsShown);
  view.page.section("Warnings");
  for (size_t index = 0; index < shown; ++index)
    view.page.paragraph(warnings[index], Style::kNotable);
  write_remainder(view, warnings.size() - shown, "more warning");
}

void write_advice(const View& view) {
  view.page.section("Next");
  bool has_mask = false;
  for (const Advice& advice : view.report.verdict.advice) {
    view.page.paragraph(advice.text);
    if (!advice.command.empty()) view.page.line("  " + advice.command, Style::kCommand);
    has_mask |= contains(advice.command, "***");
  }
  if (has_mask) {
    view.page.paragraph("The asterisks are a value that was masked as a secret: put it back.",
                        Style::kFaint);
  }
}

}  // namespace
}  // namespace text

void write_text(const Report& report, const TextOptions& options, std::ostream& out) {
  Page page(out, options.colour);
  const text::View view{page, report, report.subject(), options.full};
  const bool wants_summary = options.full || report.verdict.is_healthy();
  text::write_headline(view);
  text::write_cause(view);
  text::write_crash(view);
  if (!view.process.has_fault()) text::write_in_flight(view);
  text::write_suspects(view);
  text::write_failure(view);
  if (view.process.has_fault()) text::write_in_flight(view);
  text::write_processes(view);
  if (wants_summary) text::write_activity(view);
  if (options.full) text::write_errors(view);
  text::write_memory(view);
  if (wants_summary || text::may_be_about_memory(view.process)) text::write_changes(view);
  text::write_warnings(view);
  text::write_advice(view);
}

}  // namespace gpushim
