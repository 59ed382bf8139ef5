#include <fmt/core.h>

#include <algorithm>

#include "shim/common/version.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/output/html/sections.h"

namespace gpushim::html {
namespace {

using Counts = std::map<std::string, uint64_t>;

JsonObject process_json(const Writer& writer, const Diagnosis& diagnosis) {
  const Process& process = diagnosis.process;
  const bool vanished = process.ending.kind == Ending::Kind::kVanished;
  uint64_t peak = 0;
  for (const DeviceMemory& device : process.memory.devices)
    peak = std::max(peak, device.peak_bytes);
  JsonObject object;
  object.text("name", writer.text(process.name())).text("host", writer.text(process.host));
  object.number("pid", process.pid);
  if (process.rank) object.number("rank", *process.rank);
  object.text("ending", process.ending.text()).text("cause", diagnosis.verdict.cause);
  object.raw("failed", process.ending.failed() ? "true" : "false");
  object.raw("running", process.ending.kind == Ending::Kind::kRunning ? "true" : "false");
  object.text("lasted", (vanished ? "at least " : "") + duration_text(process.duration_ns()));
  object.text("trace", writer.text(base_name(process.trace_path)));
  return object.number("launches", process.activity.launches).number("peak", peak);
}

// If not all fit, those that failed come before those that did not.
void add_processes(const Writer& writer, JsonObject& data) {
  const Report& report = writer.report;
  std::vector<const Diagnosis*> kept;
  for (const Diagnosis& each : report.processes) kept.push_back(&each);
  const auto interest = [&](const Diagnosis* each) {
    return std::pair(&each->process != &writer.process, each->verdict.is_healthy());
  };
  std::stable_sort(kept.begin(), kept.end(),
                   [&](const auto* a, const auto* b) { return interest(a) < interest(b); });
  kept.resize(std::min(kept.size(), 16 * writer.room));
  const Diagnosis* subject = kept[0];
  std::sort(kept.begin(), kept.end());
  data.number("subject", std::find(kept.begin(), kept.end(), subject) - kept.begin());
  data.number("process_count", report.processes.size());
  data.array("processes", Writer::each(kept, kept.size(), [&](const Diagnosis* each) {
               return process_json(writer, *each);
             }));
}

JsonObject verdict_json(const Writer& writer) {
  const Verdict& verdict = writer.report.verdict;
  JsonObject object;
  object.text("cause", verdict.cause).text("confidence", confidence_name(verdict.confidence));
  object.text("summary", writer.text(verdict.summary));
  object.texts("evidence", writer.texts(verdict.evidence));
  object.texts("ruled_out", writer.texts(verdict.ruled_out));
  return object.array("advice", Writer::each(verdict.advice, writer.room, [&](const Advice& each) {
                        // Half a command could do something else than the whole.
                        const std::string command = writer.text(each.command);
                        return JsonObject()
                            .text("text", writer.text(each.text))
                            .text("command", command == each.command ? command : "");
                      }));
}

// Where the process was when things went wrong.
std::vector<std::string> moments(Writer& writer) {
  const Process& process = writer.process;
  std::vector<std::string> found;
  const auto add = [&](const char* title, const std::string& text, const Stack& stack,
                       const std::string& log = {}) {
    JsonObject object;
    object.text("title", title)
        .text("text", writer.text(text))
        .number("stack", writer.stack(stack));
    found.push_back(object.texts("log", writer.texts(split(log, '\n'))).json());
  };
  if (const auto& error = process.failure) {
    const bool is_late = process.has_fault() && error->record.met_by_shim == 0;
    add(process.has_fault() ? "Noticed" : "Failed",
        error->text() +
            (is_late ? ". GPU errors surface late, so this line need not be the culprit." : "."),
        error->stack, error->driver_log);
  }
  const Ending& ending = process.ending;
  if (!ending.crash_stack.empty()) {
    add("Crashed", fmt::format("{} on thread {}.", signal_name(ending.code), ending.crashed_thread),
        ending.crash_stack);
  }
  if (!process.evidence.exceptions.empty()) {
    const PythonException& exception = process.evidence.exceptions.front();
    add("Raised", exception.type + ": " + exception.message.substr(0, exception.message.find('\n')),
        exception.stack);
  }
  for (const CallInFlight& call : process.activity.in_flight) {
    if (found.size() > writer.room / 16) break;
    const bool is_timed = call.nanoseconds && ending.kind != Ending::Kind::kVanished;
    add("In a call",
        fmt::format("Thread {} had not returned from {}{}.", call.thread, call.call,
                    is_timed ? " after " + duration_text(*call.nanoseconds) : ""),
        call.stack);
  }
  return found;
}

std::vector<std::string> busiest(const Writer& writer, const Counts& counts) {
  std::vector<std::pair<std::string, uint64_t>> rows(counts.begin(), counts.end());
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  return Writer::each(rows, 8, [&](const auto& row) {
    return JsonObject().text("name", writer.text(row.first)).number("count", row.second);
  });
}

JsonObject activity_json(const Writer& writer) {
  const Activity& activity = writer.process.activity;
  Counts kernels;
  for (const KernelLaunches& row : activity.kernels) {
    const char* unnamed = row.is_graph ? "(graph launches)" : "(unnamed kernels)";
    kernels[row.kernel != nullptr ? row.kernel->brief : unnamed] += row.launches;
  }
  Counts lines;
  for (const SiteLaunches& site : activity.sites) {
    lines[writer.process.place(site.stack)] += site.launches;
  }
  JsonObject object;
  object.number("total_calls", activity.total_calls)
      .text("waited", duration_text(activity.waited_ns));
  object.array("kernels", busiest(writer, kernels)).array("lines", busiest(writer, lines));
  return object.array("calls", busiest(writer, activity.calls));
}

}  // namespace

void add_summary(Writer& writer, JsonObject& data) {
  const Process& process = writer.process;
  data.text("version", common::kProductVersion);
  data.text("command", writer.text(shell_command(process.arguments)));
  data.number("began_unix_ms", process.began_unix_ns / 1'000'000);
  data.number("duration_ns", process.duration_ns());
  if (process.failure)
    data.number("failed_ns", elapsed(process.began, process.failure->record.time));
  data.object("verdict", verdict_json(writer))
      .texts("warnings", writer.texts(writer.report.warnings));
  add_processes(writer, data);
  data.array("moments", moments(writer)).object("activity", activity_json(writer));
  data.array("errors", Writer::each(process.errors, writer.room / 4, [&](const Error& error) {
               JsonObject object;
               object.text("call", writer.text(error.call)).text("error", error.label());
               object.number("count", error.count).text("outcome", outcome_name(error.outcome));
               return object.text("place", writer.text(process.place(error.stack)));
             }));
}

}  // namespace gpushim::html
