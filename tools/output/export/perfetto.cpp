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

class Perfetto {
 public:
  explicit Perfetto(std::ostream& out) : out_(out) {}

  void add(const Exported& each) {
    tracks_.clear();
    places_.clear();
    const view::Headline headline = view::headline(each.process);
    write(start(each, "M", "process_name", {{"name", headline.name + " (" + headline.who + ")"}}));
    for (const TimelineEvent& event : find_timeline(each.trace)) write_event(each, event);
    for (const Error& error : each.process.errors) write_error(each, error);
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

  // The time is written by hand, since a double cannot hold a date's nanoseconds.
  void write(const Json& event, std::optional<uint64_t> unix_ns = {}) {
    out_ << (std::exchange(has_begun_, true) ? ",\n" : "{\"traceEvents\":[\n");
    out_ << (unix_ns ? fmt::format("{}{}.{:03}}}", dumped_up_to(event, "ts"), *unix_ns / 1000,
                                   *unix_ns % 1000)
                     : dumped(event));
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
        is_queued ? stream_title(each.trace, record) : fmt::format("Thread {}", record.thread);
    const std::string name =
        (event.fate == Fate::kSuspect ? "suspect: " : "") + event.label(each.trace, each.symbols);
    // A wait that never returned lasts until the process's end.
    const bool is_stuck = record.kind == format::EventKind::kSynchronize && record.left == 0;
    const uint64_t length =
        is_stuck ? elapsed(record.time, each.process.ending.time) : event.nanoseconds();
    Json slice = start(each, length != 0 ? "X" : "i", name, std::move(details));
    if (length != 0) slice["dur"] = static_cast<double>(length) / 1000;
    slice["cat"] = event_kind_name(record.kind);
    slice["tid"] = track(each, title);
    write(slice, each.process.unix_ns(record.time));
  }

  void write_error(const Exported& each, const Error& error) {
    if (error.outcome == Outcome::kHarmless) return;
    Json details = {{"outcome", outcome_name(error.outcome)}, {"count", error.count}};
    add_place(each, error.stack, details);
    Json event = start(each, "i", error.text(), details);
    event.update({{"cat", "error"}, {"tid", track(each, "Errors")}});
    write(event, each.process.unix_ns(error.record.time));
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
