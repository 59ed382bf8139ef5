#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "tools/base/words.h"
#include "tools/output/view/view.h"
#include "tools/symbols/source.h"
#include "tools/symbols/user_code.h"

namespace gpushim::view {
namespace {

bool is_launch(const Suspect& suspect) { return suspect.kind == format::EventKind::kLaunch; }

bool has_dropped_detail(const Suspect& suspect) {
  return suspect.is_dropped || suspect.stack.is_dropped;
}

constexpr size_t kFewGroups = 6;
constexpr size_t kMostFeatured = 3;

// A group before it is worded, which is done only for those that are shown.
struct Fold {
  const Suspect* likeliest;
  std::string place;
  uint64_t count = 0;
  std::set<std::string> sizes{};
  std::set<uint64_t> streams{};
};

std::string size_text(const Suspect& suspect) {
  if (is_launch(suspect)) return "grid " + dimensions_text(suspect.shape.grid);
  return suspect.bytes != 0 ? bytes_text(suspect.bytes) : "";
}

class Places {
 public:
  explicit Places(const Process& process) : process_(process) {}

  const std::string& of(const Suspect& suspect) {
    const auto [known, is_new] = known_.try_emplace(suspect.line);
    return is_new ? known->second = process_.place(suspect.line) : known->second;
  }

  Line line_of(const Suspect& suspect) {
    const std::optional<Frame> frame = user_frame(suspect.line);
    return {of(suspect), frame ? source_text(process_, *frame) : ""};
  }

 private:
  const Process& process_;
  std::map<Stack, std::string> known_;
};

// The likeliest first.
std::vector<Fold> fold(const Window& window, Places& places) {
  std::vector<Fold> folds;
  std::map<std::tuple<const KernelName*, format::EventKind, bool, std::string>, size_t> known;
  for (const Suspect& suspect : window.suspects) {
    const auto [entry, is_new] = known.try_emplace(
        {suspect.kernel, suspect.kind, suspect.graph_launch.has_value(), places.of(suspect)},
        folds.size());
    if (is_new) folds.push_back({&suspect, places.of(suspect)});
    Fold& each = folds[entry->second];
    if (suspect.priority < each.likeliest->priority) each.likeliest = &suspect;
    each.count += suspect.count;
    each.sizes.insert(size_text(suspect));
    each.streams.insert(suspect.stream);
  }
  std::ranges::sort(folds, {}, [](const Fold& each) { return each.likeliest->priority; });
  return folds;
}

// Where the kernel is known, the other kernels are innocent. Where it is not, a few that nothing
// sets apart would pass for the likeliest.
size_t count_featured(const Process& process, const std::vector<Fold>& folds) {
  const Window& window = process.window;
  if (window.certainty == Certainty::kProven) return 1;
  if (folds.size() <= kFewGroups && window.certainty != Certainty::kKernel) return folds.size();
  if (!process.has_fault()) return kMostFeatured;
  const auto stands_out = [&](const Fold& each) {
    return window.certainty == Certainty::kKernel
               ? each.likeliest->kernel == folds[0].likeliest->kernel
               : !each.likeliest->reasons.empty();
  };
  const size_t telling = std::ranges::find_if_not(folds, stands_out) - folds.begin();
  return std::min(telling, window.certainty == Certainty::kKernel ? SIZE_MAX : kMostFeatured);
}

std::vector<RelatedLine> related_lines(const Process& process, const Suspect& suspect) {
  const auto line = [&](const Frame& frame) {
    return Line{place_text(frame, process.directory), source_text(process, frame)};
  };
  std::vector<RelatedLine> related;
  if (const std::optional<Frame> forward = user_frame(suspect.forward))
    related.push_back({"probably the backward of", line(*forward)});
  if (std::optional<Frame> model =
          model_frame(suspect.forward.empty() ? suspect.line : suspect.forward)) {
    const std::string owner = class_of(*model, process.directory, process.began_unix_ns);
    if (!owner.empty()) model->function = owner + '.' + model->function;
    related.push_back({"inside the model, at", line(*model)});
  }
  for (const Frame& frame : first(suspect.compiled_from, 4)) {
    if (&frame != suspect.compiled_from.data()) related.push_back({"fused with", line(frame)});
  }
  return related;
}

std::vector<WindowLine> window_lines(const Process& process, Places& places) {
  constexpr size_t kWorthQuoting = 500;
  std::vector<std::pair<Line, uint64_t>> counted_lines;
  std::map<std::string, size_t> known;
  const auto add = [&](const std::string& place, uint64_t count, const auto& quote) {
    const auto [entry, is_new] = known.try_emplace(place, counted_lines.size());
    if (is_new) counted_lines.push_back({{place, known.size() <= kWorthQuoting ? quote() : ""}, 0});
    counted_lines[entry->second].second += count;
  };
  for (const Suspect& suspect : process.window.suspects) {
    add(places.of(suspect), suspect.count, [&] { return places.line_of(suspect).source; });
    for (const Frame& fused : suspect.compiled_from) {
      const std::string place = place_text(fused, process.directory);
      if (place != places.of(suspect))
        add(place, suspect.count, [&] { return source_text(process, fused); });
    }
  }
  std::vector<WindowLine> lines;
  for (const auto& [line, count] : counted_lines)
    lines.push_back({line, counted(count, "operation")});
  return lines;
}

SuspectGroup worded(const Process& process, const Fold& fold, Places& places, bool names_stream) {
  const Suspect& suspect = *fold.likeliest;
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
  group.line = places.line_of(suspect);
  group.related = related_lines(process, suspect);
  group.reasons = suspect.reasons;
  if (suspect.is_in_flight) group.reasons.emplace_back("the call had not returned");
  if (suspect.returned_fault) group.reasons.emplace_back("this call returned the error");
  group.details =
      fmt::format("{} on stream {} by thread {}", suspect.call, suspect.stream, suspect.thread);
  if (is_launch(suspect)) {
    group.details +=
        fmt::format(", block {}, {} of shared memory", dimensions_text(suspect.shape.block),
                    bytes_text(suspect.shape.shared_bytes));
  }
  group.stack = suspect.stack;
  group.graph_launch = suspect.graph_launch;
  return group;
}

std::string heading(const Process& process) {
  const Window& window = process.window;
  const uint64_t count = window.operations();
  const std::string work = std::ranges::all_of(window.suspects, is_launch)
                               ? counted(count, "launch", "launches")
                               : counted(count, "operation");
  if (window.certainty == Certainty::kProven && count > 1)
    return fmt::format("Of {} queued on the GPU, this one failed", work);
  if (window.used_markers) return fmt::format("Narrowed to {} by --blame markers", work);
  if (window.certainty == Certainty::kProven) return "Nothing else was queued on the GPU";
  if (process.has_fault()) return fmt::format("{} on the GPU could have caused it", work);
  return fmt::format(
      "{} {} queued on the GPU and not known to have finished", work,
      process.ending.is_running() ? (count == 1 ? "is" : "are") : (count == 1 ? "was" : "were"));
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
                     fmt::format("A CUDA graph was replayed{}{}. Its kernels are shown at the "
                                 "lines where they were captured.",
                                 place.empty() ? "" : " at ", place),
                     *suspect.graph_launch});
  }
  return found;
}

void add_caveats(const Process& process, std::vector<Note>& notes) {
  const Window& window = process.window;
  if (window.is_incomplete) {
    notes.push_back(
        {"This list is incomplete: the trace had no room for older work that may not have "
         "finished. "
         "A larger GPUSHIM_TRACE_SIZE keeps more.",
         true});
  } else if (std::ranges::any_of(window.suspects, has_dropped_detail)) {
    notes.push_back(
        {"The trace had no room for the names or lines of the oldest. A larger GPUSHIM_TRACE_SIZE "
         "keeps more.",
         true});
  } else if (window.suspects.empty() && process.has_fault()) {
    notes.push_back({"None: all the GPU work that gpushim recorded had finished."});
  }
  if (window.on_other_contexts != 0) {
    notes.push_back(
        {fmt::format("Not listed: {} on other GPUs or CUDA contexts, which had no error.",
                     counted(window.on_other_contexts, "operation"))});
  }
}

}  // namespace

Suspects suspects(const Process& process, size_t most) {
  const Window& window = process.window;
  Places places(process);
  std::vector<Fold> folds = fold(window, places);
  const size_t featured = count_featured(process, folds);
  Suspects found;
  found.title = process.has_fault() ? "Suspects" : "Queued";
  if (process.has_fault() && window.certainty == Certainty::kProven) found.title = "Kernel";
  if (!folds.empty()) found.heading = heading(process);
  if (folds.size() > 1 && featured != 0 && window.certainty != Certainty::kProven) {
    found.heading += window.certainty != Certainty::kNone && window.certainty != Certainty::kLine
                         ? ", most likely first"
                         : ", oldest first";
  }
  if (featured < folds.size() && window.certainty != Certainty::kProven &&
      window.certainty != Certainty::kKernel) {
    found.lines_heading = "All the lines that launched them, in the order that they ran:";
    found.lines = window_lines(process, places);
  }
  found.left_out = saturating_sub(folds.size(), std::max(featured, most));
  folds.resize(folds.size() - found.left_out);
  std::set<uint64_t> streams;
  for (const Fold& each : folds) streams.insert(each.streams.begin(), each.streams.end());
  for (const Fold& each : folds) {
    found.groups.push_back(worded(process, each, places, streams.size() > 1));
    // Only one of its launches failed.
    if (window.certainty == Certainty::kProven && found.groups.size() == 1)
      found.groups[0].count = 1;
    found.groups.back().is_featured = found.groups.size() <= featured;
  }
  found.graph_launches = graph_launches(process);
  if (!folds.empty() && window.suspects[0].line.helpers != 0) {
    found.notes.push_back({fmt::format("Launched through a helper, {}.",
                                       process.place(window.suspects[0].line.with_helpers()))});
  }
  add_caveats(process, found.notes);
  return found;
}

}  // namespace gpushim::view
