// The Trace Event Format, which Perfetto and chrome://tracing open. The shim knows when work was
// queued but not when it ran, so work is an instant on its stream's track, and only the host's
// waits have a length.
#include <fmt/core.h>

#include <map>
#include <utility>

#include "tools/base/words.h"
#include "tools/facts/progress.h"
#include "tools/facts/timeline.h"
#include "tools/output/export/export.h"
#include "tools/output/json/value.h"
#include "tools/output/view/view.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

// Perfetto gives up on the whole file at a string that ends in an escaped backslash.
std::string with_backslashes_by_number(std::string json) {
  for (size_t at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    if (json[at + 1] == '\\') json.replace(at + 1, 1, "u005c");
  }
  return json;
}

class Perfetto {
 public:
  explicit Perfetto(std::ostream& out) : out_(out) {}

  void add(const Exported& each) {
    tracks_.clear();
    places_.clear();
    const view::Headline headline = view::headline(each.process);
    write(start(each, "M", "process_name", {{"name", headline.name + " (" + headline.who + ")"}}));
    for (const TimelineEvent& event : find_timeline(each.trace)) write_event(each, event);
    for (const Error& error : each.process.errors) {
      if (error.outcome == Outcome::kHarmless) continue;
      write_error(each, error, error.record.time,
                  {{"outcome", outcome_name(error.outcome)}, {"count", error.count}});
    }
    for (const NcclError& error : each.process.ledger.errors) {
      write_error(each, error, error.time, {{"count", 1}});
    }
    for (const DeviceMemory& device : each.process.memory.devices) {
      write_memory(each, device, fmt::format("GPU {} memory", device.device));
    }
    write_memory(each, each.process.memory.pinned_host, "Pinned host memory");
  }

 private:
  static Json start(const Exported& each, const char* phase, std::string name, Json details) {
    Json event;
    event["ph"] = phase;
    event["name"] = std::move(name);
    event["pid"] = each.number;
    event["args"] = std::move(details);
    return event;
  }

  // Perfetto reads a time as a double, which rounds a date's nanoseconds. Waits that follow one
  // another closely would then overlap, and it would nest or drop them. Whole microseconds are
  // exact.
  static uint64_t whole_microseconds(uint64_t nanoseconds) { return nanoseconds / 1000; }

  void write(Json event, std::optional<uint64_t> unix_ns = {}) {
    if (unix_ns) event["ts"] = whole_microseconds(*unix_ns);
    out_ << (std::exchange(has_begun_, true) ? ",\n" : "{\"traceEvents\":[\n")
         << with_backslashes_by_number(dumped(event));
  }

  size_t track(const Exported& each, const std::string& title) {
    const auto [known, is_new] = tracks_.try_emplace(title, last_track_ + 1);
    if (is_new) {
      Json event = start(each, "M", "thread_name", {{"name", title}});
      event["tid"] = ++last_track_;
      write(event);
    }
    return known->second;
  }

  void add_place(const Exported& each, const Stack& stack, Json& details) {
    const auto [known, is_new] = places_.try_emplace(stack);
    if (is_new) known->second = each.process.place(stack);
    if (!known->second.empty()) details["line"] = known->second;
  }

  void write_event(const Exported& each, const TimelineEvent& event) {
    const format::EventRecord& record = *event.record;
    Json details;
    details["call"] = each.trace.call_name(record.entry_point);
    details["state"] = fate_name(event.fate);
    if (record.result != 0) details["error"] = error_label(record.result);
    if (event.bytes() != 0) details["bytes"] = event.bytes();
    if (record.kind == format::EventKind::kLaunch) {
      details["grid"] = dimensions_text(record.detail.launch.shape.grid);
      details["block"] = dimensions_text(record.detail.launch.shape.block);
    }
    add_place(each, event.stack(each.symbols), details);

    const bool is_queued =
        is_operation(record.kind) || record.kind == format::EventKind::kStreamWait;
    const std::string title =
        is_queued ? stream_title(each.trace, record) : fmt::format("CPU thread {}", record.thread);
    const std::string name =
        (event.fate == Fate::kSuspect ? "suspect: " : "") + event.label(each.trace, each.symbols);
    // A wait that never returned lasts until the process's end.
    const bool is_stuck = record.kind == format::EventKind::kSynchronize && record.left == 0;
    const uint64_t length =
        is_stuck ? elapsed(record.time, each.process.ending.time) : event.nanoseconds();
    const uint64_t began = each.process.unix_ns(record.time);
    if (length != 0) details["duration_ns"] = length;
    Json slice = start(each, length != 0 ? "X" : "i", name, std::move(details));
    if (length != 0) slice["dur"] = whole_microseconds(saturating_add(began % 1000, length));
    slice["cat"] = event_kind_name(record.kind);
    slice["tid"] = track(each, title);
    write(std::move(slice), began);
  }

  void write_error(const Exported& each, const auto& error, format::Time time, Json details) {
    add_place(each, error.stack, details);
    Json event = start(each, "i", error.text(), details);
    event.update({{"cat", "error"}, {"tid", track(each, "Errors")}});
    write(event, each.process.unix_ns(time));
  }

  void write_memory(const Exported& each, const DeviceMemory& device, const std::string& title) {
    for (const MemoryPoint& point : device.series) {
      write(
          start(each, "C", title, {{"bytes", point.live_bytes}, {"highest", point.highest_bytes}}),
          each.process.began_unix_ns + point.elapsed_ns);
    }
  }

  std::ostream& out_;
  bool has_begun_ = false;
  // Far above any process's number, since Perfetto takes an equal one for its main thread.
  size_t last_track_ = 1'000'000;
  std::map<std::string, size_t> tracks_;
  std::map<Stack, std::string> places_;
};

}  // namespace

void write_perfetto(const ForEachTrace& for_each, std::ostream& out) {
  Perfetto perfetto(out);
  for_each([&](const Exported& each) { perfetto.add(each); });
  out << "\n]}\n";
}

}  // namespace gpushim
