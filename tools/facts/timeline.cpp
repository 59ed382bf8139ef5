#include "tools/facts/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tools/facts/progress.h"
#include "tools/facts/window.h"

namespace gpushim {
namespace {

using format::EventKind;

Fate fate_of(const format::EventRecord& event, const Progress& progress) {
  if (event.left == 0) return Fate::kUnconfirmed;
  if (event.result != 0) return Fate::kFailed;
  const bool is_queued = is_operation(event.kind) || event.kind == EventKind::kStreamWait;
  return !is_queued || progress.is_finished(event) ? Fate::kFinished : Fate::kUnconfirmed;
}

}  // namespace

const char* fate_name(Fate fate) {
  constexpr std::array kNames = {"finished", "unconfirmed", "suspect", "failed"};
  return kNames.at(static_cast<size_t>(fate));
}

const char* event_kind_name(EventKind kind) {
  constexpr std::array kNames = {"",     "launch",      "graph-launch", "copy",
                                 "fill", "stream-wait", "synchronize",  "allocate",
                                 "free", "module-load"};
  const auto index = static_cast<size_t>(kind);
  return index < kNames.size() ? kNames.at(index) : "";
}

const KernelName* TimelineEvent::kernel(TraceSymbols& symbols) const {
  return record->kind == EventKind::kLaunch ? symbols.kernel(record->detail.launch.kernel)
                                            : nullptr;
}

std::string TimelineEvent::label(const Trace& trace, TraceSymbols& symbols) const {
  const KernelName* name = kernel(symbols);
  if (name != nullptr) return name->brief;
  const bool is_dropped =
      record->kind == EventKind::kLaunch && record->detail.launch.kernel == format::kLost;
  return trace.call_name(record->entry_point) + (is_dropped ? " (name dropped)" : "");
}

Stack TimelineEvent::stack(TraceSymbols& symbols) const {
  return symbols.stack_or_inferred(record->stacks, record->thread, record->time);
}

uint64_t TimelineEvent::bytes() const {
  const EventKind kind = record->kind;
  if (kind == EventKind::kCopy || kind == EventKind::kFill) return record->detail.transfer.bytes;
  return kind == EventKind::kAllocate || kind == EventKind::kFree ? record->detail.memory.bytes : 0;
}

uint64_t TimelineEvent::nanoseconds() const {
  const bool is_timed =
      record->kind == EventKind::kSynchronize || record->kind == EventKind::kModuleLoad;
  return is_timed && record->left != 0 ? record->detail.duration.nanoseconds : 0;
}

std::vector<TimelineEvent> find_timeline(const Trace& trace) {
  const Progress progress(trace);
  std::vector<TimelineEvent> timeline;
  timeline.reserve(trace.events.size());
  for (const format::EventRecord& event : trace.events) {
    timeline.push_back({&event, fate_of(event, progress)});
  }
  if (trace.fault) {
    for (const format::EventRecord* event : window_events(trace)) {
      timeline[event - trace.events.data()].fate = Fate::kSuspect;
    }
  }
  std::erase_if(timeline,
                [](const TimelineEvent& each) { return *event_kind_name(each.record->kind) == 0; });
  std::stable_sort(timeline.begin(), timeline.end(),
                   [](const auto& a, const auto& b) { return a.record->time < b.record->time; });
  return timeline;
}

std::string stream_title(const Trace& trace, const format::EventRecord& event) {
  const format::StreamRecord* stream = trace.stream(event.stream);
  std::string title = event.stream == 0 ? "unknown stream" : fmt::format("stream {}", event.stream);
  if (stream != nullptr && stream->kind == format::StreamKind::kLegacy) title += " (default)";
  const std::optional<int32_t> device = trace.device_of(event.context);
  return device ? fmt::format("GPU {}, {}", *device, title) : title;
}

}  // namespace gpushim
