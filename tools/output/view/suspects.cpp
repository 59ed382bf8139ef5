#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "tools/base/words.h"
#include "tools/output/view/view.h"
#include "tools/symbols/user_code.h"

namespace gpushim::view {
namespace {

bool is_launch(const Suspect& suspect) { return suspect.kind == format::EventKind::kLaunch; }

bool has_dropped_detail(const Suspect& suspect) {
  return suspect.is_dropped || suspect.stack.is_dropped;
}

// A group before it is worded, which is done only for those that are shown.
struct Fold {
  const Suspect* newest;
  std::string place;
  uint64_t count = 0;
  std::set<std::string> sizes{};
  std::set<uint64_t> streams{};
  std::vector<std::string> oddities{};
  // 0 for the one that tells most.
  size_t rank = 0;
};

std::string size_text(const Suspect& suspect) {
  if (is_launch(suspect)) return "grid " + dimensions_text(suspect.shape.grid);
  return suspect.bytes != 0 ? bytes_text(suspect.bytes) : "";
}

// Early in a run nearly every launch is its kernel's first, and then that says nothing.
bool first_launches_stand_out(const Window& window) {
  constexpr uint64_t kWarmedUp = 100;
  const uint64_t firsts = std::ranges::count(window.suspects, true, &Suspect::is_first_launch);
  return window.finished_launches >= kWarmedUp && firsts * 2 <= window.operations() + 1;
}

// A line of the user's that every suspect went through, such as a helper's that launches kernels,
// tells none apart. Returns it if the lines that called it do.
std::optional<Frame> shared_helper(const Window& window) {
  std::set<Stack> seen;
  std::set<std::string> innermost;
  std::set<std::string> callers;
  std::optional<Frame> helper;
  for (const Suspect& suspect : window.suspects) {
    if (!seen.insert(suspect.stack).second) continue;
    const std::vector<Frame> frames = user_frames(suspect.stack);
    if (frames.size() < 2 || suspect.stack.python_inferred) return std::nullopt;
    innermost.insert(place_text(frames[0], {}));
    callers.insert(place_text(frames[1], {}));
    if (innermost.size() > 1) return std::nullopt;
    helper = frames[0];
  }
  return callers.size() > 1 ? helper : std::nullopt;
}

// Newest first. With `skips_helper`, a fold's line is the one that called the shared helper.
std::vector<Fold> fold(const Process& process, bool skips_helper) {
  const std::vector<Suspect>& suspects = process.window.suspects;
  const bool marks_first_launches = first_launches_stand_out(process.window);
  std::vector<Fold> folds;
  std::map<Stack, std::string> places;
  std::map<std::tuple<const KernelName*, format::EventKind, bool, std::string>, size_t> known;
  for (auto suspect = suspects.rbegin(); suspect != suspects.rend(); ++suspect) {
    const auto [place, is_new_stack] = places.try_emplace(suspect->stack);
    if (is_new_stack) {
      place->second = skips_helper ? place_text(user_frames(suspect->stack)[1], process.directory)
                                   : process.place(suspect->stack);
    }
    const auto [entry, is_new] = known.try_emplace(
        {suspect->kernel, suspect->kind, suspect->graph_launch.has_value(), place->second},
        folds.size());
    if (is_new) folds.push_back({&*suspect, place->second});
    Fold& each = folds[entry->second];
    each.count += suspect->count;
    each.sizes.insert(size_text(*suspect));
    each.streams.insert(suspect->stream);
    Suspect judged = *suspect;
    judged.is_first_launch &= marks_first_launches;
    if (each.oddities.empty()) each.oddities = judged.oddities();
  }
  return folds;
}

// Odd ones first, and then those at either end of the window.
void rank(std::vector<Fold>& folds) {
  std::set<std::tuple<bool, size_t, size_t>> order;
  for (size_t index = 0; index < folds.size(); ++index) {
    order.emplace(folds[index].oddities.empty(), std::min(index, folds.size() - 1 - index), index);
  }
  for (size_t next = 0; const auto& key : order) folds[std::get<2>(key)].rank = next++;
}

SuspectGroup worded(const Process& process, const Fold& fold, size_t depth, bool names_stream) {
  const Suspect& suspect = *fold.newest;
  SuspectGroup group;
  group.label = suspect.label();
  if (suspect.kernel != nullptr && suspect.kernel->demangled != group.label) {
    group.full_name = suspect.kernel->demangled;
  }
  group.count = fold.count;
  group.size = size_text(suspect) + (fold.sizes.size() > 1 ? ", ..." : "");
  if (names_stream) {
    group.stream = fold.streams.size() > 1 ? counted(fold.streams.size(), "stream")
                                           : fmt::format("stream {}", suspect.stream);
  }
  const std::vector<Frame> frames = user_frames(suspect.stack);
  group.line = {fold.place, depth < frames.size() ? source_text(process, frames[depth]) : ""};
  group.oddities = fold.oddities;
  group.details =
      fmt::format("{} on stream {} by thread {}", suspect.call, suspect.stream, suspect.thread);
  if (is_launch(suspect)) {
    group.details +=
        fmt::format(", block {}, {} of shared memory", dimensions_text(suspect.shape.block),
                    bytes_text(suspect.shape.shared_bytes));
  }
  group.stack = suspect.stack;
  group.graph_launch = suspect.graph_launch;
  group.is_featured = fold.rank < kFeaturedSuspects;
  return group;
}

std::string heading(const Process& process) {
  const Window& window = process.window;
  const uint64_t count = window.operations();
  const std::string work = std::ranges::all_of(window.suspects, is_launch)
                               ? counted(count, "launch", "launches")
                               : counted(count, "operation");
  if (window.used_markers) return fmt::format("Narrowed to {} by the markers", work);
  const bool is_running = process.ending.kind == Ending::Kind::kRunning && !process.has_fault();
  const char* present = count == 1 ? "has" : "have";
  return fmt::format("{} {} not been seen to finish", work, is_running ? present : "had");
}

std::vector<Site> graph_launches(const Process& process) {
  std::vector<Site> found;
  std::set<Stack> seen;
  std::set<std::string> places;
  for (const Suspect& suspect : process.window.suspects) {
    if (!suspect.graph_launch || !seen.insert(*suspect.graph_launch).second) continue;
    const std::string place = process.place(*suspect.graph_launch);
    if (!places.insert(place).second) continue;
    found.push_back({"Graph",
                     fmt::format("In a graph launched{}{}; a node's line is where it was captured.",
                                 place.empty() ? "" : " at ", place),
                     *suspect.graph_launch});
  }
  return found;
}

void add_caveats(const Process& process, std::vector<Note>& notes) {
  const Window& window = process.window;
  if (window.is_incomplete) {
    notes.push_back(
        {"The window is incomplete: the trace has lost older work that may not have finished. A "
         "larger GPUSHIM_TRACE_SIZE keeps more.",
         true});
  } else if (std::ranges::any_of(window.suspects, has_dropped_detail)) {
    notes.push_back(
        {"The names or lines of the oldest were dropped to make room. A larger GPUSHIM_TRACE_SIZE "
         "keeps more.",
         true});
  } else if (window.suspects.empty() && process.has_fault()) {
    notes.push_back({"None: all the work that the shim saw on that context had finished."});
  }
  if (window.on_other_contexts != 0) {
    notes.push_back({fmt::format("Also unfinished, on contexts that did not report the error: {}.",
                                 counted(window.on_other_contexts, "operation"))});
  }
}

}  // namespace

Suspects suspects(const Process& process, size_t most) {
  const std::optional<Frame> helper = shared_helper(process.window);
  std::vector<Fold> folds = fold(process, helper.has_value());
  rank(folds);
  Suspects found;
  found.title = process.has_fault() ? "Suspects" : "Queued";
  if (!folds.empty()) found.heading = heading(process) + (folds.size() > 1 ? ", newest first" : "");
  found.left_out = std::erase_if(folds, [&](const Fold& each) { return each.rank >= most; });
  std::set<uint64_t> streams;
  for (const Fold& each : folds) streams.insert(each.streams.begin(), each.streams.end());
  for (const Fold& each : folds) {
    found.groups.push_back(worded(process, each, helper ? 1 : 0, streams.size() > 1));
  }
  found.graph_launches = graph_launches(process);
  if (helper) {
    found.notes.push_back(
        {fmt::format("All went through {}.", place_text(*helper, process.directory))});
  }
  add_caveats(process, found.notes);
  return found;
}

}  // namespace gpushim::view
