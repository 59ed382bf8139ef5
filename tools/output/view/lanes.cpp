// The last work on each stream.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tools/base/words.h"
#include "tools/facts/progress.h"
#include "tools/facts/timeline.h"
#include "tools/output/view/view.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::view {
namespace {

using format::EventKind;

// So that a quiet stream, or one whose suspects came long before the end, still shows its last
// work.
constexpr size_t kKeptOfEachLane = 6;

// The last few of each stream, the last of all, and the waits among those. What came after the
// fault is only its echo.
std::vector<TimelineEvent> last_events(const Trace& trace, format::Time end, size_t most) {
  const std::vector<TimelineEvent> timeline = find_timeline(trace);
  const size_t most_lanes = std::max<size_t>(most / 8, 1);
  std::map<uint64_t, size_t> counts;
  for (auto event = timeline.rbegin(); event != timeline.rend(); ++event) {
    if (event->fate == Fate::kSuspect && counts.size() < most_lanes) counts[event->record->stream];
  }
  std::vector<TimelineEvent> kept;
  for (auto event = timeline.rbegin(); event != timeline.rend(); ++event) {
    const format::EventRecord& record = *event->record;
    const bool is_recent = kept.size() < most;
    if (record.time > end) continue;
    if (record.kind == EventKind::kSynchronize && is_recent) {
      // A program that polls would push out all its work.
      const bool follows_wait = !kept.empty() && kept.back().record->kind == record.kind;
      if (!follows_wait) kept.push_back(*event);
    }
    if (!is_operation(record.kind)) continue;
    if (!counts.contains(record.stream) && counts.size() == most_lanes) continue;
    if (counts[record.stream]++ < kKeptOfEachLane || is_recent) kept.push_back(*event);
  }
  std::ranges::reverse(kept);
  return kept;
}

std::string size_text(const TimelineEvent& event) {
  if (event.nanoseconds() != 0) return "waited " + duration_text(event.nanoseconds());
  if (event.bytes() != 0) return bytes_text(event.bytes());
  if (event.record->kind != EventKind::kLaunch) return {};
  const format::Shape& shape = event.record->detail.launch.shape;
  return fmt::format(
      "grid {}, block {}{}", dimensions_text(shape.grid), dimensions_text(shape.block),
      shape.shared_bytes != 0 ? ", " + bytes_text(shape.shared_bytes) + " shared" : "");
}

}  // namespace

std::vector<LaneEvent> lanes(const Report& report, const Trace& trace, size_t most) {
  TraceSymbols symbols(trace, *report.symbols);
  std::vector<LaneEvent> found;
  for (const TimelineEvent& event : last_events(
           trace, report.subject().has_fault() ? report.subject().failure->record.time : UINT64_MAX,
           most)) {
    const format::EventRecord& record = *event.record;
    const KernelName* kernel = event.kernel(symbols);
    const auto seconds = static_cast<double>(elapsed(report.subject().began, record.time)) / 1e9;
    found.push_back(
        {.kind = event_kind_name(record.kind),
         .fate = fate_name(event.fate),
         .lane = is_operation(record.kind) ? stream_title(trace, record) : "",
         .label = event.label(trace, symbols),
         .full_name =
             kernel != nullptr && kernel->demangled != kernel->brief ? kernel->demangled : "",
         .size = size_text(event),
         .error = record.result != 0 ? error_label(record.result) : "",
         .details = fmt::format("{} by thread {}, {:.6f} s into the run",
                                trace.call_name(record.entry_point), record.thread, seconds),
         .stack = event.stack(symbols)});
  }
  return found;
}

}  // namespace gpushim::view
