#include "tools/diagnosis/job/groups.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "tools/base/words.h"

namespace gpushim {
namespace {

std::string fate_text(const Diagnosis& each) {
  const Process& process = each.process;
  const std::string ending = process.ending.text();
  const std::string call = call_text(process);
  if (process.ending.is_running() && !process.failure && !process.ending.failed()) {
    return call.empty() ? ending : "is in " + call;
  }
  return each.verdict.is_healthy() ? ending : ending + ": " + failure_text(process, each.verdict);
}

}  // namespace

std::string ranges_text(const std::vector<uint32_t>& numbers, size_t most) {
  std::vector<std::string> ranges;
  size_t index = 0;
  while (index < numbers.size() && ranges.size() < most) {
    const uint32_t first = numbers[index];
    while (index + 1 < numbers.size() && numbers[index + 1] - numbers[index] <= 1) ++index;
    const uint32_t last = numbers[index++];
    ranges.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  const size_t rest = numbers.size() - index;
  return joined(ranges, ", ") + (rest != 0 ? fmt::format(" and {} more", number_text(rest)) : "");
}

std::string names_text(const std::vector<const Process*>& processes, size_t most) {
  const bool are_ranks = processes[0]->rank.has_value();
  std::vector<uint32_t> numbers;
  for (const Process* each : processes) numbers.push_back(each->rank.value_or(each->pid));
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return fmt::format("{}{} {}", are_ranks ? "rank" : "pid", numbers.size() > 1 ? "s" : "",
                     ranges_text(numbers, most));
}

std::string labelled(const std::vector<const Process*>& processes, size_t most) {
  const Process& only = *processes[0];
  if (processes.size() > 1 || only.rank) return names_text(processes, most);
  const std::string description = only.description();
  return fmt::format("pid {} ({})", only.pid, description.empty() ? only.name() : description);
}

std::string agreeing(std::string deed, size_t count) {
  if (count > 1 && deed.starts_with("was ")) deed.replace(0, 3, "were");
  if (count > 1 && deed.starts_with("is ")) deed.replace(0, 2, "are");
  return deed;
}

std::string call_text(const Process& process) {
  const std::vector<CallInFlight>& calls = process.activity.in_flight;
  // A call that records no time may have been caught in passing.
  return !calls.empty() && calls[0].nanoseconds ? calls[0].call + process.at(calls[0].stack) : "";
}

std::string failure_text(const Process& process, const Verdict& verdict) {
  const std::string id(verdict.id());
  const std::optional<Error>& failure = process.failure;
  const ExceptionChain& exceptions = process.ending.exceptions;
  if (failure) return id + ", " + failure->label() + process.at(failure->stack);
  // Not its message, which often has the rank's own numbers in it.
  if (!exceptions.empty()) return id + ", " + exceptions[0].type + process.at(exceptions[0].stack);
  return id + process.at(process.ending.crash_stack);
}

const Process& representative(const Report& report) {
  const auto fits_verdict = [&](const Ending& ending) {
    // An exception that was caught shows in no exit status.
    const bool has_ended_well = ending.kind == Ending::Kind::kExited && ending.code == 0;
    return report.verdict.is_healthy() ? !ending.failed() : !has_ended_well;
  };
  if (report.is_picked || fits_verdict(report.subject().ending)) return report.subject();
  const Role role = report.verdict.is_healthy() ? Role::kHealthy : Role::kFollowed;
  const Diagnosis* oldest = &report.processes[report.subject_index];
  for (const Diagnosis& each : report.processes) {
    if (each.role == role && fits_verdict(each.process.ending) && each.began_ns < oldest->began_ns)
      oldest = &each;
  }
  return oldest->process;
}

std::vector<Group> fold_processes(const std::vector<Diagnosis>& processes) {
  std::map<std::tuple<Role, bool, std::string>, std::vector<size_t>> folded;
  for (const Diagnosis& each : processes) {
    folded[{each.role, !each.process.rank, fate_text(each)}].push_back(&each - processes.data());
  }
  std::vector<Group> groups;
  for (const auto& [key, indices] : folded) {
    const auto& [role, has_no_rank, fate] = key;
    std::vector<const Process*> members;
    for (const size_t index : indices) members.push_back(&processes[index].process);
    groups.push_back({role, labelled(members), labelled(members, SIZE_MAX),
                      agreeing(fate, members.size()), indices});
    if (role != Role::kFollowed) continue;
    groups.back().fate +=
        fmt::format(", with no error of {} own", members.size() > 1 ? "their" : "its");
  }
  return groups;
}

}  // namespace gpushim
