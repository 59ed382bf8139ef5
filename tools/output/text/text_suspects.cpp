#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "tools/base/words.h"
#include "tools/output/text/text_sections.h"
#include "tools/symbols/user_code.h"

namespace gpushim::text {
namespace {

constexpr size_t kGroupsShown = 6;

// The suspects that share a kernel and a line of the user's code.
struct Group {
  const Suspect* newest = nullptr;
  std::string place;
  uint64_t count = 0;
  std::set<std::string> sizes;
  std::set<uint64_t> streams;
  std::vector<std::string> oddities;
};

std::string size_text(const Suspect& suspect) {
  if (suspect.kind == format::EventKind::kLaunch)
    return "grid " + dimensions_text(suspect.shape.grid);
  return suspect.bytes != 0 ? bytes_text(suspect.bytes) : "";
}

// Early in a run nearly every launch is its kernel's first, and then that says nothing.
bool first_launches_stand_out(const Window& window) {
  const auto firsts = static_cast<uint64_t>(
      std::count_if(window.suspects.begin(), window.suspects.end(),
                    [](const Suspect& each) { return each.is_first_launch; }));
  constexpr uint64_t kWarmedUp = 100;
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

// Newest first. With `skips_helper`, a group's line is the one that called the shared helper.
std::vector<Group> fold(const View& view, bool skips_helper) {
  const std::vector<Suspect>& suspects = view.process.window.suspects;
  const bool marks_first_launches = first_launches_stand_out(view.process.window);
  std::vector<Group> groups;
  std::map<Stack, std::string> places;
  std::map<std::tuple<const KernelName*, format::EventKind, bool, std::string>, size_t> known;
  for (auto suspect = suspects.rbegin(); suspect != suspects.rend(); ++suspect) {
    const auto [place, is_new_stack] = places.try_emplace(suspect->stack);
    if (is_new_stack) {
      place->second = skips_helper
                          ? place_text(user_frames(suspect->stack)[1], view.process.directory)
                          : view.process.place(suspect->stack);
    }
    const auto [entry, is_new] = known.try_emplace(
        {suspect->kernel, suspect->kind, suspect->graph_launch.has_value(), place->second},
        groups.size());
    if (is_new) groups.push_back({&*suspect, place->second, 0, {}, {}, {}});
    Group& group = groups[entry->second];
    group.count += suspect->count;
    group.sizes.insert(size_text(*suspect));
    group.streams.insert(suspect->stream);
    Suspect judged = *suspect;
    judged.is_first_launch &= marks_first_launches;
    if (group.oddities.empty()) group.oddities = judged.oddities();
  }
  return groups;
}

// Odd ones first, and then those at either end of the window.
std::vector<Group> most_telling(std::vector<Group> groups, size_t count) {
  std::vector<size_t> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  const auto interest = [&](size_t index) {
    return std::pair(groups[index].oddities.empty(), std::min(index, groups.size() - 1 - index));
  };
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return interest(a) < interest(b); });
  order.resize(count);
  std::sort(order.begin(), order.end());
  std::vector<Group> chosen;
  chosen.reserve(count);
  for (const size_t index : order) chosen.push_back(std::move(groups[index]));
  return chosen;
}

std::string heading(const View& view, size_t groups) {
  const Window& window = view.process.window;
  const uint64_t count = window.operations();
  const bool are_launches =
      std::all_of(window.suspects.begin(), window.suspects.end(),
                  [](const Suspect& each) { return each.kind == format::EventKind::kLaunch; });
  const std::string work =
      are_launches ? counted(count, "launch", "launches") : counted(count, "operation");
  const char* order = groups > 1 ? ", newest first" : "";
  if (window.used_markers) return fmt::format("The markers leave {}{}", work, order);
  const bool is_running =
      view.process.ending.kind == Ending::Kind::kRunning && !view.process.has_fault();
  return fmt::format("{} {} not been seen to finish{}", work,
                     !is_running  ? "had"
                     : count == 1 ? "has"
                                  : "have",
                     order);
}

void write_details(const View& view, const Suspect& suspect) {
  std::vector<Row> rows;
  if (suspect.kernel != nullptr && suspect.kernel->demangled != suspect.kernel->brief) {
    rows.push_back({{"    " + suspect.kernel->demangled, Style::kFaint}});
  }
  std::string facts =
      fmt::format("    {} on stream {} by thread {}", suspect.call, suspect.stream, suspect.thread);
  if (suspect.kind == format::EventKind::kLaunch) {
    facts += fmt::format(", block {}, {} of shared memory", dimensions_text(suspect.shape.block),
                         bytes_text(suspect.shape.shared_bytes));
  }
  rows.push_back({{facts, Style::kFaint}});
  add_frames(view, suspect.stack, rows);
  view.page.table(rows);
}

// One row a group. With no places, they are indented to go under their line of code.
std::vector<Row> rows_of(const std::vector<Group>& groups, bool has_places) {
  std::set<uint64_t> streams;
  for (const Group& group : groups) streams.insert(group.streams.begin(), group.streams.end());
  std::vector<Row> rows;
  for (const Group& group : groups) {
    const Suspect& suspect = *group.newest;
    const std::string stream = group.streams.size() > 1 ? counted(group.streams.size(), "stream")
                                                        : fmt::format("stream {}", suspect.stream);
    rows.push_back({{(has_places ? "" : "  ") + suspect.label(), Style::kStrong},
                    {group.count > 1 ? "x" + number_text(group.count) : ""},
                    {size_text(suspect) + (group.sizes.size() > 1 ? ", ..." : "")},
                    {streams.size() > 1 ? stream : ""},
                    {has_places ? group.place : ""},
                    {joined(group.oddities, "; "), Style::kNotable}});
  }
  return rows;
}

// A framework's kernels have names too long to share a row with their place, and one line of code
// launches several of them.
void write_groups(const View& view, const std::vector<Group>& groups, bool skips_helper) {
  const bool is_compact = !view.full && view.page.fits(rows_of(groups, true));
  const std::vector<Row> rows = rows_of(groups, is_compact);
  for (size_t index = 0; index < groups.size(); ++index) {
    const Group& group = groups[index];
    const bool starts_place = index == 0 || groups[index - 1].place != group.place;
    const bool ends_place = index + 1 == groups.size() || groups[index + 1].place != group.place;
    const std::string source = source_text(view, group.newest->stack, skips_helper ? 1 : 0);
    if (!is_compact && starts_place) {
      view.page.table({{{group.place.empty() ? "(no stack)" : group.place}, {source}}});
    }
    view.page.table({&rows[index], 1}, rows);
    if (is_compact && ends_place && !source.empty()) view.page.line("    " + source);
    if (view.full) write_details(view, *group.newest);
  }
}

void write_graph_launches(const View& view) {
  std::set<Stack> seen;
  std::set<std::string> places;
  for (const Suspect& suspect : view.process.window.suspects) {
    if (!suspect.graph_launch || !seen.insert(*suspect.graph_launch).second) continue;
    const std::string place = view.process.place(*suspect.graph_launch);
    if (!places.insert(place).second || view.shown(places.size(), 2) < places.size()) continue;
    view.page.paragraph(
        fmt::format("In a graph launched{}{}; a node's line is where it was captured.",
                    place.empty() ? "" : " at ", place));
    std::vector<Row> rows;
    if (view.full) add_frames(view, *suspect.graph_launch, rows);
    view.page.table(rows);
  }
}

}  // namespace

void write_suspects(const View& view) {
  const Window& window = view.process.window;
  view.page.section(view.process.has_fault() ? "Suspects" : "Queued");
  if (!window.suspects.empty()) {
    const std::optional<Frame> helper = shared_helper(window);
    std::vector<Group> groups = fold(view, helper.has_value());
    const size_t count = groups.size();
    const size_t shown = view.shown(count, kGroupsShown);
    view.page.line(heading(view, count));
    write_groups(view, most_telling(std::move(groups), shown), helper.has_value());
    write_remainder(view, count - shown, "more kernel or line", "more kernels or lines");
    if (helper) {
      view.page.paragraph(
          fmt::format("All went through {}.", place_text(*helper, view.process.directory)),
          Style::kFaint);
    }
    write_graph_launches(view);
  } else if (view.process.has_fault() && !window.is_incomplete) {
    view.page.paragraph("None: all the work that the shim saw on that context had finished.");
  }
  if (window.is_incomplete) {
    view.page.paragraph(
        "The window is incomplete: the trace has lost older work that may not have finished. A "
        "larger GPUSHIM_TRACE_SIZE keeps more.",
        Style::kNotable);
  }
  if (window.on_other_contexts != 0) {
    view.page.paragraph(
        fmt::format("Also unfinished, on contexts that did not report the error: {}.",
                    counted(window.on_other_contexts, "operation")));
  }
}

}  // namespace gpushim::text
