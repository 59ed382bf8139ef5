#include "tools/diagnosis/job/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <tuple>

#include "tools/base/words.h"
#include "tools/diagnosis/job/odd_rank.h"

namespace gpushim {
namespace {

std::string fate_text(const Diagnosis& each) {
  const Process& process = each.process;
  const std::string ending = process.ending.text();
  const std::string call = call_text(process);
  if (process.ending.kind == Ending::Kind::kRunning && !process.failure &&
      !process.ending.has_raised) {
    return call.empty() ? ending : "is in " + call;
  }
  const std::string failure = failure_text(each);
  return failure.empty() ? ending : ending + ": " + failure;
}

std::string agreeing(const std::string& fate, Role role, bool are_many) {
  std::string text = fate;
  if (are_many && text.starts_with("was ")) text.replace(0, 3, "were");
  if (are_many && text.starts_with("is ")) text.replace(0, 2, "are");
  if (role != Role::kFollowed) return text;
  return fmt::format("{}, with no error of {} own", text, are_many ? "their" : "its");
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

std::string names_text(const std::vector<Diagnosis*>& processes, size_t most) {
  const bool are_ranks = processes[0]->process.rank.has_value();
  std::vector<uint32_t> numbers;
  numbers.reserve(processes.size());
  for (const Diagnosis* each : processes) {
    numbers.push_back(each->process.rank.value_or(each->process.pid));
  }
  std::sort(numbers.begin(), numbers.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return fmt::format("{}{} {}", are_ranks ? "rank" : "pid", numbers.size() > 1 ? "s" : "",
                     ranges_text(numbers, most));
}

std::string capitalised(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string failure_text(const Diagnosis& diagnosis) {
  const Process& process = diagnosis.process;
  if (diagnosis.verdict.is_healthy()) return {};
  std::string text = diagnosis.verdict.cause;
  Stack stack = process.ending.crash_stack;
  if (process.failure) {
    text += ", " + process.failure->label();
    stack = process.failure->stack;
  } else if (!process.evidence.exceptions.empty()) {
    // Not its message, which often has the rank's own numbers in it.
    text += ", " + process.evidence.exceptions[0].type;
    stack = process.evidence.exceptions[0].stack;
  }
  const std::string place = process.place(stack);
  return place.empty() ? text : text + " at " + place;
}

void fold_processes(Report& report) {
  std::map<std::tuple<Role, bool, std::string>, std::vector<Diagnosis*>> folded;
  for (Diagnosis& each : report.processes) {
    folded[{each.role, !each.process.rank, fate_text(each)}].push_back(&each);
  }
  for (const auto& [key, members] : folded) {
    Group& group = report.groups.emplace_back();
    group.role = std::get<Role>(key);
    group.names = names_text(members);
    group.all_names = names_text(members, SIZE_MAX);
    if (members.size() == 1 && !members[0]->process.rank) {
      group.all_names = group.names += fmt::format(" ({})", members[0]->process.name());
    }
    group.fate = agreeing(std::get<std::string>(key), group.role, members.size() > 1);
    for (const Diagnosis* each : members) group.members.push_back(each - report.processes.data());
  }
}

}  // namespace gpushim
