#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/output/view/ranges.h"
#include "tools/output/view/view.h"

namespace gpushim::view {
namespace {

const char* state_name(const Diagnosis& each) {
  const Ending& ending = each.process.ending;
  if (each.role == Role::kFirst) return "first";
  if (each.role == Role::kSame || each.role == Role::kFailed || ending.failed()) return "failed";
  return ending.kind == Ending::Kind::kRunning ? "running" : "finished";
}

}  // namespace

Headline headline(const Process& process) {
  const std::string of_size = process.job.size != 0 ? fmt::format(" of {}", process.job.size) : "";
  std::string rank =
      process.rank ? fmt::format("rank {}{}", *process.rank, of_size) : process.description();
  if (!rank.empty()) rank += ", ";
  const bool vanished = process.ending.kind == Ending::Kind::kVanished;
  return {process.name(),
          fmt::format("{}pid {}{}", rank, process.pid,
                      process.host.empty() ? "" : " on " + process.host),
          process.trace_path.empty()
              ? process.ending.text()
              : fmt::format("{} after {}{}", process.ending.text(), vanished ? "at least " : "",
                            duration_text(process.duration_ns()))};
}

Tile tile(const Diagnosis& diagnosis) {
  const Process& process = diagnosis.process;
  uint64_t peak = 0;
  for (const DeviceMemory& each : process.memory.devices) peak = std::max(peak, each.peak_bytes);
  std::optional<uint64_t> failed_ns;
  if (!diagnosis.verdict.is_healthy()) {
    const format::Time time =
        process.failure ? process.failure->record.time : process.ending.failed_at();
    failed_ns = saturating_add(diagnosis.began_ns, elapsed(process.began, time));
  }
  return {headline(process),
          process.rank.value_or(process.pid),
          process.host,
          std::string(base_name(process.trace_path)),
          state_name(diagnosis),
          process.activity.launches,
          peak,
          0,
          labelled({&process}),
          role_name(diagnosis.role),
          diagnosis.began_ns,
          saturating_add(diagnosis.began_ns, process.duration_ns()),
          failed_ns};
}

std::vector<Tile> tiles(const Report& report, size_t most) {
  std::set<size_t> kept;
  for (const Group& group : report.groups) {
    for (const size_t member : first(group.members, most - kept.size())) kept.insert(member);
  }
  std::multimap<std::optional<size_t>, size_t> children;
  for (const size_t index : kept) {
    const std::optional<size_t>& parent = report.processes[index].parent;
    children.emplace(parent && kept.contains(*parent) ? parent : std::nullopt, index);
  }
  std::vector<Tile> found;
  std::vector<std::pair<size_t, size_t>> waiting;
  const auto add_children = [&](std::optional<size_t> parent, size_t depth) {
    for (auto [begin, at] = children.equal_range(parent); at != begin;) {
      waiting.emplace_back((--at)->second, depth);
    }
  };
  for (add_children(std::nullopt, 0); !waiting.empty();) {
    const auto [index, depth] = waiting.back();
    waiting.pop_back();
    found.emplace_back(tile(report.processes[index])).depth = depth;
    add_children(index, depth + 1);
  }
  return found;
}

Table story(const Report& report) {
  Table rows;
  for (const Happening& each : report.story) {
    const uint64_t after = saturating_sub(each.elapsed_ns, report.story[0].elapsed_ns);
    const std::string when = after < kOneSecond / 1000 ? "then" : "+" + duration_text(after);
    rows.push_back({rows.empty() ? "first" : when, each.who, each.deed});
  }
  return rows;
}

Processes processes(const Report& report, bool full) {
  Processes found{report.subject().rank ? "Ranks" : "Others", report.processes.size(), {}};
  for (const Group& group : report.groups) {
    std::set<uint64_t> launches, peaks;
    for (const size_t member : group.members) {
      const Tile each = tile(report.processes[member]);
      launches.insert(each.launches);
      peaks.insert(each.peak);
    }
    found.groups.push_back(
        {state_name(report.processes[group.members[0]]), full ? group.all_names : group.names,
         (group.role == Role::kOtherStart ? "in another attempt, " : "") + group.fate,
         range_text(launches, number_text), range_text(peaks, bytes_text),
         group.members == std::vector{report.subject_index}});
  }
  return found;
}

}  // namespace gpushim::view
