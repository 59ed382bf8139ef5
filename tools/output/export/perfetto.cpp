// The Trace Event Format, which Perfetto and chrome://tracing open. The shim knows when work was
// queued but not when it ran, so work is an instant on its stream's track, and only the host's
// waits have a length.
#include <fmt/core.h>

#include <map>

#include "tools/base/words.h"
#include "tools/facts/progress.h"
#include "tools/facts/timeline.h"
#include "tools/output/export/exporter.h"
#include "tools/output/export/json_object.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

std::string microseconds(uint64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

std::string process_title(const Process& process) {
  return fmt::format("{} ({}pid {} on {})", process.name(),
                     process.rank ? fmt::format("rank {}, ", *process.rank) : "", process.pid,
                     process.host);
}

class Perfetto : public Exporter {
 public:
  explicit Perfetto(std::ostream& out) : out_(out) {}

  void add(const Exported& each) override {
    tracks_.clear();
    places_.clear();
    write(start(each, "M", "process_name")
              .object("args", JsonObject().text("name", process_title(each.process))));
    for (const TimelineEvent& event : find_timeline(each.trace)) write_event(each, event);
    for (const Error& error : each.process.errors) write_error(each, error);
    for (const DeviceMemory& device : each.process.memory.devices) {
      write_memory(each, device, fmt::format("GPU {} memory", device.device));
    }
    write_memory(each, each.process.memory.pinned_host, "Pinned host memory");
  }

  void finish() override { out_ << "\n]}\n"; }

 private:
  static JsonObject start(const Exported& each, std::string_view phase, std::string_view name) {
    return JsonObject().text("ph", phase).text("name", name).number("pid", each.number);
  }

  void write(const JsonObject& event) {
    out_ << (has_begun_ ? ",\n" : "{\"traceEvents\":[\n") << event.json();
    has_begun_ = true;
  }

  size_t track(const Exported& each, const std::string& title) {
    const auto [known, is_new] = tracks_.try_emplace(title, last_track_ + 1);
    if (is_new) {
      write(start(each, "M", "thread_name")
                .number("tid", ++last_track_)
                .object("args", JsonObject().text("name", title)));
    }
    return known->second;
  }

  void add_place(const Exported& each, const Stack& stack, JsonObject& details) {
    const auto [known, is_new] = places_.try_emplace(stack);
    if (is_new) known->second = each.process.place(stack);
    if (!known->second.empty()) details.text("line", known->second);
  }

  void write_event(const Exported& each, const TimelineEvent& event) {
    const format::EventRecord& record = *event.record;
    JsonObject details;
    details.text("call", each.trace.call_name(record.entry_point));
    details.text("state", fate_name(event.fate));
    if (record.result != 0) details.text("error", error_label(record.result));
    if (event.bytes() != 0) details.number("bytes", event.bytes());
    if (record.kind == format::EventKind::kLaunch) {
      details.text("grid", dimensions_text(record.detail.launch.shape.grid));
      details.text("block", dimensions_text(record.detail.launch.shape.block));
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
    JsonObject slice = start(each, length != 0 ? "X" : "i", name);
    if (length != 0) slice.raw("dur", microseconds(length));
    slice.text("cat", event_kind_name(record.kind)).number("tid", track(each, title));
    write(slice.raw("ts", microseconds(each.process.unix_ns(record.time))).object("args", details));
  }

  void write_error(const Exported& each, const Error& error) {
    if (error.outcome == Outcome::kHarmless) return;
    JsonObject details;
    details.text("outcome", outcome_name(error.outcome)).number("count", error.count);
    add_place(each, error.stack, details);
    write(start(each, "i", error.text())
              .text("cat", "error")
              .number("tid", track(each, "Errors"))
              .raw("ts", microseconds(each.process.unix_ns(error.record.time)))
              .object("args", details));
  }

  void write_memory(const Exported& each, const DeviceMemory& device, const std::string& title) {
    for (const MemoryPoint& point : device.series) {
      write(start(each, "C", title)
                .raw("ts", microseconds(each.process.began_unix_ns + point.elapsed_ns))
                .object("args", JsonObject()
                                    .number("bytes", point.live_bytes)
                                    .number("highest", point.highest_bytes)));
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

std::unique_ptr<Exporter> perfetto_exporter(std::ostream& out) {
  return std::make_unique<Perfetto>(out);
}

}  // namespace gpushim
