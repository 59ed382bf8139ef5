#include "tools/facts/window.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "tools/facts/markers.h"
#include "tools/facts/progress.h"

namespace gpushim {
namespace {

using format::EventKind;
using format::EventRecord;
using format::Id;
using Fault = format::FaultRecord;
using Events = std::vector<const EventRecord*>;

// Turns unfinished events into suspects.
class Expansion {
 public:
  Expansion(const Trace& trace, TraceSymbols& symbols, const Events& events, bool folds)
      : trace_(trace), symbols_(symbols), events_(events), folds_(folds) {
    for (size_t order = 0; order < events.size(); ++order) add_event(order);
    for (auto& group : graphs_) add_nodes(group.second);
  }

  bool is_cut_short() const { return visits_left_ == 0; }

  std::vector<Suspect> suspects() && {
    std::vector<Entry*> entries;
    entries.reserve(entries_.size());
    for (auto& entry : entries_) entries.push_back(&entry.second);
    std::sort(entries.begin(), entries.end(),
              [](const Entry* a, const Entry* b) { return a->position < b->position; });
    std::vector<Suspect> result;
    result.reserve(entries.size());
    for (Entry* entry : entries) result.push_back(std::move(entry->suspect));
    return result;
  }

 private:
  // The event's place in time, and then the graph's node.
  using Position = std::pair<size_t, Id>;
  struct Entry {
    Position position;
    Suspect suspect;
  };
  struct Launches {
    uint64_t count = 0;
    size_t first = SIZE_MAX;
  };
  // How often each node, and so every node before it, was launched.
  using NodeLaunches = std::map<Id, Launches>;

  Position identity(Position position) const { return folds_ ? Position{} : position; }

  Suspect start(const EventRecord& event) {
    Suspect suspect;
    suspect.kind = event.kind;
    suspect.stream = event.stream;
    suspect.thread = event.thread;
    suspect.time = event.time;
    suspect.stack = symbols_.stack_or_inferred(event.stacks, event.thread, event.time);
    suspect.is_in_flight = event.left == 0;
    suspect.returned_fault = event.left != 0 && event.result != 0;
    return suspect;
  }

  void add_event(size_t order) {
    const EventRecord& event = *events_[order];
    Suspect suspect = start(event);
    if (event.kind == EventKind::kLaunch) {
      const format::LaunchDetail& launch = event.detail.launch;
      suspect.kernel = symbols_.kernel(launch.kernel);
      suspect.is_dropped = launch.kernel == format::kLost;
      suspect.shape = launch.shape;
      if ((event.flags & format::kLargestGrid) != 0) {
        suspect.is_first_launch = launch.previous_largest_grid == 0;
        suspect.previous_largest_grid = launch.previous_largest_grid;
      }
    } else if (event.kind != EventKind::kGraphLaunch) {
      suspect.bytes = event.detail.transfer.bytes;
    } else if (trace_.graph_nodes.find(event.detail.graph.last_node) != nullptr) {
      NodeLaunches& group = graphs_[{identity({order, 0}), event.stream, suspect.stack}];
      add_launches(group, event.detail.graph.last_node, {1, order});
      return;
    }
    add({order, 0}, event.entry_point, std::move(suspect));
  }

  static void add_launches(NodeLaunches& group, Id node, Launches more) {
    if (node == 0) return;
    Launches& launches = group[node];
    launches = {saturating_add(launches.count, more.count), std::min(launches.first, more.first)};
  }

  // From the highest id down, so each node is visited once however many graphs share it.
  void add_nodes(NodeLaunches& group) {
    for (; !group.empty() && visits_left_ != 0; --visits_left_) {
      const auto [id, launches] = *group.rbegin();
      group.erase(id);
      const format::GraphNodeRecord& node = *trace_.graph_nodes.find(id);
      add_launches(group, node.previous, launches);
      if (node.kind == EventKind::kGraphLaunch && node.child_last_node != 0) {
        add_launches(group, node.child_last_node, launches);
        continue;
      }
      if (!is_operation(node.kind)) continue;
      Suspect suspect = start(*events_[launches.first]);
      suspect.graph_launch = suspect.stack;
      suspect.graph = events_[launches.first]->detail.graph.last_node;
      suspect.stack = symbols_.stack(node.stacks);
      suspect.kind = node.kind;
      suspect.kernel = symbols_.kernel(node.kernel);
      suspect.is_dropped = node.kernel == format::kLost;
      suspect.shape = node.shape;
      suspect.count = launches.count;
      const Id call =
          node.entry_point != 0 ? node.entry_point : events_[launches.first]->entry_point;
      add({launches.first, id}, call, std::move(suspect));
    }
  }

  void add(Position position, Id entry_point, Suspect suspect) {
    const format::Shape& shape = suspect.shape;
    const Key key(identity(position), suspect.kind, suspect.kernel, suspect.stream, shape.grid,
                  shape.block, shape.shared_bytes, suspect.bytes, suspect.stack,
                  suspect.graph_launch);
    const auto [found, is_new] = entries_.try_emplace(key);
    Entry& entry = found->second;
    if (is_new) {
      suspect.call = trace_.call_name(entry_point);
      entry = {position, std::move(suspect)};
      return;
    }
    entry.position = std::min(entry.position, position);
    entry.suspect.count = saturating_add(entry.suspect.count, suspect.count);
    entry.suspect.is_in_flight |= suspect.is_in_flight;
    entry.suspect.returned_fault |= suspect.returned_fault;
  }

  using Dimensions = std::array<uint32_t, 3>;
  using Key = std::tuple<Position, EventKind, const KernelName*, uint64_t, Dimensions, Dimensions,
                         uint32_t, uint64_t, Stack, std::optional<Stack>>;

  const Trace& trace_;
  TraceSymbols& symbols_;
  const Events& events_;
  bool folds_;
  // A graph is walked once for each place that launches it, and the product could be billions.
  size_t visits_left_ = 100'000 + trace_.graph_nodes.size();
  std::map<Key, Entry> entries_;
  std::map<std::tuple<Position, uint64_t, Stack>, NodeLaunches> graphs_;
};

bool is_destroyed(const Trace& trace, Id context) {
  const format::ContextRecord* record = trace.contexts.find(context);
  return record != nullptr && record->destroyed != 0;
}

// Where either context is unknown, it may be the one that broke.
bool is_in_scope(const Trace& trace, const Fault* fault, Id context) {
  if (fault == nullptr) return !is_destroyed(trace, context);
  const Id broken = fault->failure.context;
  const format::ContextRecord* record = trace.contexts.find(context);
  return broken == 0 || context == broken || record == nullptr || record->is_broken != 0;
}

// A call that fails has queued nothing, unless it waited for its own work and met the fault there.
// Another thread may have been quicker to notice that fault.
bool was_queued(const Fault* fault, const EventRecord& event, bool launches_block) {
  if (event.left == 0 || event.result == 0) return true;
  const bool waited = launches_block || (event.flags & format::kBlocksHost) != 0;
  return waited && fault != nullptr && event.result == fault->code;
}

// Counts the rest in `window`.
Events find_unfinished(const Trace& trace, const Fault* fault, const Progress& progress,
                       Window& window) {
  const format::Time end = fault != nullptr ? fault->failure.time : UINT64_MAX;
  const bool launches_block = trace.variable("CUDA_LAUNCH_BLOCKING") == "1";

  Events unfinished;
  for (const EventRecord& event : trace.events) {
    if (event.kind <= EventKind::kGraphLaunch && progress.is_finished(event))
      ++window.finished_launches;
    if (!is_operation(event.kind) || event.time > end || progress.is_finished(event) ||
        !was_queued(fault, event, launches_block)) {
      continue;
    }
    if (is_in_scope(trace, fault, event.context)) {
      unfinished.push_back(&event);
    } else if (!is_destroyed(trace, event.context)) {
      ++window.on_other_contexts;
    }
  }
  std::stable_sort(unfinished.begin(), unfinished.end(),
                   [](const EventRecord* a, const EventRecord* b) { return a->time < b->time; });
  remove_kept_back(trace, unfinished);
  return unfinished;
}

}  // namespace

std::string Suspect::label() const {
  if (kernel != nullptr) return kernel->brief;
  if (kind == EventKind::kLaunch) return is_dropped ? "(name dropped)" : "(unnamed kernel)";
  if (kind == EventKind::kGraphLaunch) {
    return is_dropped ? "(graph nodes dropped)" : "(graph with unknown nodes)";
  }
  return kind == EventKind::kCopy ? "(copy)" : "(fill)";
}

std::vector<std::string> Suspect::oddities() const {
  std::vector<std::string> notes;
  if (is_first_launch) notes.emplace_back("first launch of this kernel");
  if (previous_largest_grid != 0) {
    notes.push_back(fmt::format("largest grid so far (was {})", previous_largest_grid));
  }
  if (is_in_flight) notes.emplace_back("the call had not returned");
  if (returned_fault) notes.emplace_back("this call returned the error");
  return notes;
}

uint64_t Window::operations() const {
  uint64_t total = 0;
  for (const Suspect& suspect : suspects) total = saturating_add(total, suspect.count);
  return total;
}

const Suspect* Window::likeliest() const {
  return suspects.empty() ? nullptr : &*std::ranges::min_element(suspects, {}, &Suspect::priority);
}

Events window_events(const Trace& trace) {
  Window unused;
  return find_unfinished(trace, &trace.fault.value(), Progress(trace), unused);
}

Window find_window(const Trace& trace, TraceSymbols& symbols, const Fault* fault) {
  const Progress progress(trace);
  Window window;
  const Events unfinished = find_unfinished(trace, fault, progress, window);
  Expansion folded(trace, symbols, unfinished, true);
  const bool is_cut_short = folded.is_cut_short();
  window.suspects = std::move(folded).suspects();
  if (window.operations() <= kMaxUnfoldedSuspects) {
    Expansion unfolded(trace, symbols, unfinished, false);
    if (!unfolded.is_cut_short()) window.suspects = std::move(unfolded).suspects();
  }

  const bool has_graph = std::any_of(unfinished.begin(), unfinished.end(), [](const auto* event) {
    return event->kind == EventKind::kGraphLaunch;
  });
  const bool has_dropped_nodes = std::ranges::any_of(window.suspects, [](const Suspect& suspect) {
    return suspect.is_dropped && suspect.kind == EventKind::kGraphLaunch;
  });
  window.is_incomplete = trace.has_lost_records || is_cut_short || has_dropped_nodes ||
                         trace.section(format::Section::kEvents).dropped != 0 ||
                         (has_graph && trace.section(format::Section::kGraphNodes).dropped != 0);
  for (const format::StreamRecord& stream : trace.streams) {
    if (stream.serial == 0 || !is_in_scope(trace, fault, stream.context)) continue;
    window.used_markers |= stream.marker_is_final != 0;
    window.is_incomplete |=
        stream.newest_lost != 0 && stream.newest_lost >= progress.finished_before(stream);
  }
  return window;
}

}  // namespace gpushim
