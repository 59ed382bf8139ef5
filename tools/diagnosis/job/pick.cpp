#include "tools/diagnosis/job/pick.h"

#include <stdexcept>

#include "tools/base/words.h"
#include "tools/diagnosis/hang/wording.h"
#include "tools/diagnosis/job/groups.h"

namespace gpushim {
namespace {

std::string choices(const Report& report, bool is_rank) {
  std::set<uint32_t> numbers;
  for (const Diagnosis& each : report.processes) {
    if (!is_rank || each.process.rank)
      numbers.insert(is_rank ? *each.process.rank : each.process.pid);
  }
  if (numbers.empty()) return "no ranks, and " + choices(report, false);
  return (is_rank ? "ranks " : "pids ") + ranges_text({numbers.begin(), numbers.end()}, 16);
}

// For a process that waited for the first to fail, or was taken down after it.
Verdict bystander_verdict(const Process& process, const Verdict& jobs) {
  const std::string name = capitalised(labelled({&process}));
  const bool is_running = process.ending.is_running();
  Verdict verdict(jobs.cause, jobs.confidence, "{} {}, because of this: {}", name,
                  is_running ? "is " + doing_text(process) : process.ending.text(), jobs.summary);
  verdict.kind = jobs.kind;
  verdict.stack = process.position.stack;
  return verdict;
}

}  // namespace

size_t find_picked(const Report& report, const Pick& pick) {
  std::vector<const Diagnosis*> found;
  for (const Diagnosis& each : report.processes) {
    if (pick.matches(each.process)) found.push_back(&each);
  }
  if (found.empty()) {
    throw std::runtime_error(fmt::format(
        "this run has no trace of {} {}{}; it has {}", pick.is_rank ? "rank" : "pid", pick.number,
        pick.host.empty() ? "" : " on " + pick.host, choices(report, pick.is_rank)));
  }
  // A restart repeats a rank, and exec a pid: the one that the job's report tells of is meant.
  const Diagnosis* best = std::ranges::min(found, {}, [](const Diagnosis* each) {
    return std::pair(each->role, UINT64_MAX - each->began_ns);
  });
  for (const Diagnosis* each : found) {
    if (pick.is_rank || each->process.host == best->process.host) continue;
    throw std::runtime_error(
        fmt::format("several hosts have a pid {0}: say which, as in --pid {1}:{0} or --pid {2}:{0}",
                    pick.number, best->process.host, each->process.host));
  }
  return best - report.processes.data();
}

void focus_on(size_t index, Report& report) {
  report.is_picked = true;
  if (index == report.subject_index) return;
  const Diagnosis& picked = report.processes[index];
  const Verdict jobs = std::move(report.verdict);
  const bool is_bystander = picked.role == Role::kWaiting || picked.role == Role::kFollowed;
  Verdict& verdict = report.verdict =
      is_bystander && !jobs.is_healthy() ? bystander_verdict(picked.process, jobs) : picked.verdict;
  if (!jobs.is_healthy()) {
    const bool has_culprit = !report.stall || report.stall->has_odd_rank;
    const std::string start = has_culprit
                                  ? fmt::format("Start with {}, where the job's failure began",
                                                labelled({&report.subject()}))
                                  : "Start with the whole job, which failed";
    verdict.advice.insert(verdict.advice.begin(),
                          {start + ": see the report without --rank or --pid."});
  }
  report.subject_index = index;
}

}  // namespace gpushim
