// The suspects, and the lanes of the last work on each stream.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "tools/base/words.h"
#include "tools/facts/progress.h"
#include "tools/facts/timeline.h"
#include "tools/output/html/sections.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::html {
namespace {

using format::EventKind;

// So that a quiet stream, or one whose suspects came long before the end, still shows its last
// work.
constexpr size_t kKeptOfEachLane = 6;

std::string shape_text(const format::Shape& shape) {
  const std::string shared =
      shape.shared_bytes != 0 ? fmt::format(", {} shared", bytes_text(shape.shared_bytes)) : "";
  return fmt::format("grid {}, block {}{}", dimensions_text(shape.grid),
                     dimensions_text(shape.block), shared);
}

std::string size_text(EventKind kind, const format::Shape& shape, uint64_t bytes) {
  if (kind == EventKind::kLaunch) return shape_text(shape);
  return bytes != 0 ? bytes_text(bytes) : "";
}

// The suspects that a loop repeated.
struct Repeats {
  const Suspect* newest;
  uint64_t count;
};

// Newest first. If not all fit, the odd ones stay.
std::vector<Repeats> fold(const std::vector<Suspect>& suspects, size_t most, uint64_t& left_out) {
  std::vector<Repeats> rows;
  std::map<std::tuple<const KernelName*, Stack, uint64_t, std::string, std::string>, size_t> known;
  for (auto each = suspects.rbegin(); each != suspects.rend(); ++each) {
    const auto [row, is_new] = known.try_emplace(
        {each->kernel, each->stack, each->stream, size_text(each->kind, each->shape, each->bytes),
         each->is_first_launch ? "" : joined(each->oddities(), "")},
        rows.size());
    if (is_new) rows.push_back({&*each, 0});
    rows[row->second].count += each->count;
  }
  // One a kernel, or a grid that grows at every step would crowd out the rest.
  std::map<const KernelName*, const Suspect*> newest_odd;
  for (const Repeats& row : rows) {
    if (row.newest->is_first_launch || row.newest->oddities().empty()) continue;
    newest_odd.try_emplace(row.newest->kernel, row.newest);
  }
  std::stable_partition(rows.begin(), rows.end(), [&](const Repeats& row) {
    return newest_odd[row.newest->kernel] == row.newest;
  });
  for (; rows.size() > most; rows.pop_back()) left_out += rows.back().count;
  std::sort(rows.begin(), rows.end(), [](auto a, auto b) { return a.newest > b.newest; });
  return rows;
}

JsonObject suspect_json(Writer& writer, const Repeats& row) {
  const Suspect& suspect = *row.newest;
  JsonObject object;
  object.number("label", writer.name(suspect.label())).number("count", row.count);
  if (suspect.kernel != nullptr) object.number("kernel", writer.name(suspect.kernel->demangled));
  object.text("size", size_text(suspect.kind, suspect.shape, suspect.bytes));
  object.text("call", writer.text(suspect.call)).number("thread", suspect.thread);
  object.number("stream", suspect.stream).texts("oddities", suspect.oddities());
  object.raw("is_first", suspect.is_first_launch ? "true" : "false");
  if (suspect.graph_launch) object.number("graph_launch", writer.stack(*suspect.graph_launch));
  return object.number("stack", writer.stack(suspect.stack));
}

// The last few of each stream, the last of all, and the waits among those. What came after the
// fault is only its echo.
std::vector<const TimelineEvent*> last_events(const Trace& trace,
                                              const std::vector<TimelineEvent>& timeline,
                                              size_t room) {
  const format::Time end = trace.first_fault ? trace.first_fault->failure.time : UINT64_MAX;
  const size_t most_lanes = std::max<size_t>(room / 8, 1);
  std::map<uint64_t, size_t> counts;
  for (auto event = timeline.rbegin(); event != timeline.rend(); ++event) {
    if (event->fate == Fate::kSuspect && counts.size() < most_lanes) counts[event->record->stream];
  }
  std::vector<const TimelineEvent*> kept;
  for (auto event = timeline.rbegin(); event != timeline.rend(); ++event) {
    const format::EventRecord& record = *event->record;
    const bool is_recent = kept.size() < room;
    if (record.time > end) continue;
    if (record.kind == EventKind::kSynchronize && is_recent) {
      // A program that polls would push out all its work.
      const bool follows_wait = !kept.empty() && kept.back()->record->kind == record.kind;
      if (!follows_wait) kept.push_back(&*event);
    }
    if (!is_operation(record.kind)) continue;
    if (!counts.contains(record.stream) && counts.size() == most_lanes) continue;
    if (counts[record.stream]++ < kKeptOfEachLane || is_recent) kept.push_back(&*event);
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

JsonObject event_json(Writer& writer, const Trace& trace, TraceSymbols& symbols,
                      const TimelineEvent& event) {
  const format::EventRecord& record = *event.record;
  JsonObject object;
  object.text("kind", event_kind_name(record.kind)).text("fate", fate_name(event.fate));
  object.number("label", writer.name(event.label(trace, symbols)));
  if (const KernelName* kernel = event.kernel(symbols)) {
    object.number("kernel", writer.name(kernel->demangled));
  }
  if (is_operation(record.kind)) object.number("lane", writer.name(stream_title(trace, record)));
  const bool is_launch = record.kind == EventKind::kLaunch;
  object.text("size",
              event.nanoseconds() != 0
                  ? "waited " + duration_text(event.nanoseconds())
                  : size_text(record.kind, is_launch ? record.detail.launch.shape : format::Shape{},
                              event.bytes()));
  if (record.result != 0) object.text("error", error_label(record.result));
  object.text("call", writer.text(trace.call_name(record.entry_point)));
  object.number("thread", record.thread)
      .number("time_ns", elapsed(writer.process.began, record.time));
  return object.number("stack", writer.stack(event.stack(symbols)));
}

}  // namespace

void add_suspects(Writer& writer, JsonObject& data) {
  const Window& window = writer.process.window;
  uint64_t left_out = 0;
  JsonObject object;
  object.array("rows", Writer::each(fold(window.suspects, writer.room, left_out), writer.room,
                                    [&](const Repeats& row) { return suspect_json(writer, row); }));
  object.number("operations", window.operations()).number("left_out", left_out);
  object.raw("has_fault", writer.process.has_fault() ? "true" : "false");
  object.raw("used_markers", window.used_markers ? "true" : "false");
  object.raw("is_incomplete", window.is_incomplete ? "true" : "false");
  data.object("window", object);
}

void add_lanes(Writer& writer, const Trace& trace, JsonObject& data) {
  TraceSymbols symbols(trace, *writer.report.symbols);
  const std::vector<TimelineEvent> timeline = find_timeline(trace);
  data.array("events", Writer::each(last_events(trace, timeline, writer.room), SIZE_MAX,
                                    [&](const TimelineEvent* event) {
                                      return event_json(writer, trace, symbols, *event);
                                    }));
}

}  // namespace gpushim::html
