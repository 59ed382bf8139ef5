#include "tools/diagnosis/job/first_failure.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/diagnosis/job/judge.h"
#include "tools/diagnosis/job/timeline.h"

namespace gpushim {
namespace {

using Processes = Judge::Processes;

// Pools of workers are ended with a signal by a parent that is itself doing well.
void excuse_dismissed_workers(std::vector<Diagnosis>& processes) {
  std::map<std::pair<std::string_view, uint32_t>, const Ending*> endings;
  for (const Diagnosis& each : processes) {
    endings[{each.process.host, each.process.pid}] = &each.process.ending;
  }
  for (Diagnosis& each : processes) {
    const Process& process = each.process;
    const auto parent = endings.find({process.host, process.parent_pid});
    if (each.verdict.cause == "killed" && !process.failure && parent != endings.end() &&
        parent->second->kind == Ending::Kind::kExited && !parent->second->failed()) {
      each.verdict = {
          "none", Confidence::kLikely,
          "No failure: a worker was ended by a signal, and its parent exited normally."};
    }
  }
}

// torchrun leaves a trace too, and under srun or Kubernetes it has a rank in that outer job.
void take_ranks_from_launchers(std::vector<Diagnosis>& processes) {
  std::map<std::pair<std::string_view, uint32_t>, Process*> by_pid;
  for (Diagnosis& each : processes) by_pid[{each.process.host, each.process.pid}] = &each.process;
  for (const Diagnosis& each : processes) {
    const Process& child = each.process;
    const auto found = by_pid.find({child.host, child.parent_pid});
    if (!child.rank || found == by_pid.end()) continue;
    Process& parent = *found->second;
    if (parent.job.launcher != child.job.launcher || parent.job.size != child.job.size) {
      parent.rank.reset();
      parent.job = {};
    }
  }
}

void warn_of_missing_ranks(const Processes& ranks, Report& report) {
  // A damaged size must not cost memory.
  constexpr uint32_t kLargestJob = 1 << 20;
  if (ranks.empty()) return;
  std::vector<bool> is_present(std::min(ranks[0]->process.job.size, kLargestJob));
  for (const Diagnosis* each : ranks) {
    const uint32_t rank = each->process.rank.value_or(0);
    if (rank < is_present.size()) is_present[rank] = true;
  }
  for (uint32_t rank = 0; rank < is_present.size(); ++rank) {
    if (!is_present[rank]) report.missing_ranks.push_back(rank);
  }
  if (report.missing_ranks.empty()) return;
  report.warnings.push_back(fmt::format(
      "This report lacks the trace of rank{} {}, which may have failed earlier. A rank has none "
      "if it never used CUDA, and other hosts keep their own.",
      report.missing_ranks.size() > 1 ? "s" : "", ranges_text(report.missing_ranks, 4)));
}

void warn_of_clocks(const Timeline& timeline, Report& report) {
  for (const auto& [host, error] : timeline.clock_errors()) {
    report.warnings.push_back(fmt::format(
        "The clock of {} seems to be {} {}, so its ranks are taken to have started with the rest.",
        host, duration_text(std::abs(error)), error > 0 ? "ahead" : "behind"));
  }
}

}  // namespace

void choose_verdict(Report& report, bool is_one_rank) {
  excuse_dismissed_workers(report.processes);
  take_ranks_from_launchers(report.processes);
  const Timeline timeline(report.processes);
  std::vector<Judge> starts;
  size_t chosen = 0;
  for (const std::vector<size_t>& indices : timeline.starts()) {
    Processes processes;
    for (const size_t index : indices) processes.push_back(&report.processes[index]);
    starts.emplace_back(timeline, processes);
    if (!starts.back().verdict().is_healthy() || starts[chosen].verdict().is_healthy()) {
      chosen = starts.size() - 1;
    }
  }
  report.subject_index = &starts[chosen].subject() - report.processes.data();
  report.verdict = starts[chosen].verdict();
  for (size_t start = 0; start < starts.size(); ++start) {
    if (start == chosen) continue;
    for (const size_t index : timeline.starts()[start]) {
      report.processes[index].role = Role::kOtherStart;
    }
  }
  // A command that has no ranks is no start of a distributed job.
  const bool has_ranks = !starts[chosen].ranks().empty();
  const auto counts = [&](const Judge& start) { return !has_ranks || !start.ranks().empty(); };
  const auto total = std::count_if(starts.begin(), starts.end(), counts);
  if (total > 1 && !report.verdict.is_healthy()) {
    report.verdict.evidence.push_back(
        fmt::format("{} started {} times in this run. This is start {}, the last that failed.",
                    has_ranks ? "The ranks were" : "A program was", total,
                    std::count_if(starts.data(), &starts[chosen], counts) + 1));
  }
  if (!is_one_rank) warn_of_missing_ranks(starts[chosen].ranks(), report);
  warn_of_clocks(timeline, report);
  fold_processes(report);
}

}  // namespace gpushim
