#include "tools/diagnosis/job/report.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "shim/common/run_folder.h"
#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/diagnosis/job/judge.h"
#include "tools/diagnosis/job/pick.h"
#include "tools/diagnosis/job/relatives.h"
#include "tools/diagnosis/job/reruns.h"
#include "tools/diagnosis/job/story.h"
#include "tools/trace/attach_dump.h"
#include "tools/trace/live_process.h"
#include "tools/trace/load.h"

namespace gpushim {
namespace {

// Reading every event of a thousand ranks would take minutes, and only one rank's are shown.
constexpr size_t kMaxWholeTraces = 32;

Process examine(const std::string& path, bool is_whole, const Invocation& invocation,
                Report& report, std::optional<format::Time> passed_on = {}) {
  Trace trace = is_whole ? load_trace(path) : load_end_of_trace(path);
  read_live_threads(trace);
  const std::string problem = attach_dump(invocation.dumps, trace);
  Process process = analyse(trace, *report.symbols, time_of_reading(path), passed_on);
  report.run_names.emplace(trace.text(trace.process.run).substr(0, sizeof(common::RunName)));
  if (!problem.empty()) process.warnings.push_back(problem);
  const uint64_t chunks = trace.section(format::Section::kChunks).count;
  process.window.is_incomplete |= !(is_whole && has_whole_trace(path)) &&
                                  chunks * format::kEventsPerChunk > kEventsAtEnd &&
                                  (process.has_fault() || !process.window.suspects.empty());
  return process;
}

void warn_of_missing_ranks(const Job& job, const std::vector<const Process*>& ranks,
                           Report& report) {
  // A damaged size must not cost memory.
  constexpr uint32_t kLargestJob = 1 << 20;
  std::vector<bool> is_present(ranks.empty() ? 0 : std::min(ranks[0]->job.size, kLargestJob));
  for (const Process* each : ranks) {
    if (each->rank < is_present.size()) is_present[*each->rank] = true;
  }
  for (const Member& each : job.members()) {
    const uint32_t rank = each.process.inherited_rank.value_or(UINT32_MAX);
    if (rank < is_present.size() && !each.process.is_idle()) is_present[rank] = true;
  }
  for (uint32_t rank = 0; rank < is_present.size(); ++rank) {
    if (!is_present[rank]) report.missing_ranks.push_back(rank);
  }
  if (report.missing_ranks.empty()) return;
  report.warnings.push_back(fmt::format(
      "There is no trace here of rank{} {}, where the job may have failed first. A rank that never "
      "used CUDA has none. If it ran on another host, copy that host's traces into this run's "
      "folder.",
      report.missing_ranks.size() > 1 ? "s" : "", ranges_text(report.missing_ranks, 4)));
}

void add_warnings(const Job& job, std::vector<std::string>& warnings) {
  for (const auto& [host, error] : job.clock_errors()) {
    warnings.push_back(fmt::format(
        "The clock of {} seems to be {} {}, so its ranks are taken to have started with the rest.",
        host, duration_text(std::abs(error)), error > 0 ? "ahead" : "behind"));
  }
  std::map<std::string_view, size_t> counts;
  for (const Member& each : job.members()) {
    for (const std::string& warning : each.process.warnings) ++counts[warning];
  }
  for (const Member& each : job.members()) {
    for (const std::string& warning : each.process.warnings) {
      const size_t count = std::exchange(counts[warning], 0);
      const std::string source = count > 1 ? counted(count, "process", "processes")
                                           : fmt::format("pid {}", each.process.pid);
      if (count == 0) continue;
      warnings.push_back(job.members().size() > 1 ? fmt::format("{}: {}", source, warning)
                                                  : warning);
    }
  }
}

}  // namespace

void complete_report(Report& report, std::vector<Process> processes, const Invocation& invocation) {
  add_untraced_children(processes);
  const Job job(processes);
  Judgement judgement = judge(job);
  report.subject_index = judgement.subject;
  report.verdict = judgement.verdict;
  report.stall = judgement.stall;
  report.warnings = report.unreadable;
  if (!invocation.is_one_rank) warn_of_missing_ranks(job, judgement.ranks, report);
  std::ranges::copy(judgement.warnings, std::back_inserter(report.warnings));
  add_warnings(job, report.warnings);
  report.story = tell_story(job, judgement);
  const auto began = [&](const Process& each) { return job.when(each, each.began); };
  const int64_t first = began(*std::ranges::min_element(processes, {}, began));
  for (size_t index = 0; index < processes.size(); ++index) {
    Part& part = judgement.parts[index];
    const Process* parent = job.members()[index].parent;
    const auto began_ns = static_cast<uint64_t>(began(processes[index]) - first);
    report.processes.push_back(
        {std::move(processes[index]), std::move(part.verdict), part.role,
         parent != nullptr ? std::optional<size_t>(parent - processes.data()) : std::nullopt,
         began_ns});
  }
  report.groups = fold_processes(report.processes);
  if (invocation.pick) focus_on(find_picked(report, *invocation.pick), report);
  write_reruns(report, invocation);
}

Report build_report(const std::vector<std::string>& traces, const Invocation& invocation,
                    const std::function<void(size_t)>& before_trace) {
  Report report;
  std::vector<Process> processes;
  const bool is_whole = traces.size() <= kMaxWholeTraces;
  for (const std::string& path : traces) {
    if (before_trace) before_trace(&path - traces.data());
    try {
      processes.push_back(examine(path, is_whole, invocation, report));
    } catch (const std::runtime_error& error) {
      report.unreadable.push_back(fmt::format("cannot read {}: {}", path, error.what()));
    } catch (const std::exception& error) {
      report.unreadable.push_back(
          fmt::format("cannot read {}: {} ({})", path, kUnforeseenDamage, error.what()));
    }
  }
  if (processes.empty()) return report;
  std::map<std::string, format::Time> passed_on;
  const auto examine_again = [&](Process& process) {
    const auto found = passed_on.find(process.trace_path);
    try {
      process = examine(process.trace_path, true, invocation, report,
                        found != passed_on.end() ? std::optional(found->second) : std::nullopt);
    } catch (const std::exception&) {
      // The file has gone since, and what was read of it will have to do.
    }
  };
  for (const auto& [index, time] : find_passed_on(processes)) {
    passed_on[processes[index].trace_path] = time;
    if (passed_on.size() <= kMaxWholeTraces) examine_again(processes[index]);
  }
  if (!is_whole) {
    const size_t subject = judge(Job(processes)).subject;
    for (Process& each : processes) {
      if (&each == &processes[subject] || (invocation.pick && invocation.pick->matches(each)))
        examine_again(each);
    }
  }
  complete_report(report, std::move(processes), invocation);
  return report;
}

}  // namespace gpushim
