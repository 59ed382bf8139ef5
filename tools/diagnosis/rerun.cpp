#include "tools/diagnosis/rerun.h"

#include <fmt/core.h>

#include "shim/common/settings.h"
#include "tools/base/cmd.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"

namespace gpushim {
namespace {

using enum Variable::Change;

std::string for_shell(const Variable& variable) {
  const auto& [name, value, change] = variable;
  if (change == kUnset) return "env -u " + name;
  if (change == kNewFolder) return name + "=$(mktemp -d)";
  return fmt::format("{}={}{}", name, shell_word(value),
                     change == kPrependFolder ? fmt::format("${{{0}:+:${0}}}", name) : "");
}

std::string for_cmd(const Variable& variable) {
  const auto& [name, value, change] = variable;
  return fmt::format(R"(set "{}={}{}")", name,
                     change == kNewFolder ? R"(%TEMP%\gpushim-%RANDOM%)" : printable(value),
                     change == kPrependFolder ? ";%" + name + "%" : "");
}

std::vector<std::string> under_gpushim(const Rerun& rerun, const JobCommand& job) {
  std::vector<std::string> words = {"gpushim", "run"};
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {common::find_setting(name)->flag, value});
  };
  // Without these it would be another job: one with no limit, say.
  for (const char* name : {"GPUSHIM_GROWTH", "GPUSHIM_LIMIT", "GPUSHIM_HEADROOM"}) {
    const bool is_kept = job.environment.contains(name) && !rerun.settings.contains(name);
    if (is_kept) add(name, job.environment.at(name));
  }
  for (const auto& [name, value] : rerun.settings) add(name, value);
  words.emplace_back("--");
  return words;
}

std::string exports(const Rerun& rerun, bool is_for_windows) {
  std::vector<Variable> variables = rerun.environment;
  for (const auto& [name, value] : rerun.settings) variables.push_back({name, value});
  std::vector<std::string> parts;
  for (const Variable& each : variables) {
    parts.push_back(is_for_windows          ? for_cmd(each)
                    : each.change == kUnset ? "unset " + each.name
                                            : "export " + for_shell(each));
  }
  return joined(parts, " && ");
}

}  // namespace

std::string command_line(const Rerun& rerun, const JobCommand& job) {
  const bool sets_variables = !rerun.settings.empty() || !rerun.environment.empty();
  if (job.words.empty() && sets_variables && rerun.tool.empty())
    return exports(rerun, job.is_for_windows);
  const auto quoted = job.is_for_windows ? cmd_word : shell_word;
  std::vector<std::string> parts;
  if (!job.directory.empty() && !job.words.empty()) {
    parts = {job.is_for_windows ? "cd /d" : "cd", quoted(job.directory), "&&"};
  }
  for (const Variable& each : rerun.environment) {
    parts.push_back(job.is_for_windows ? for_cmd(each) + " &&" : for_shell(each));
  }
  if (!rerun.settings.empty() || (rerun.environment.empty() && rerun.tool.empty())) {
    for (const std::string& word : under_gpushim(rerun, job)) parts.push_back(quoted(word));
  }
  for (const std::string& word : rerun.tool) parts.push_back(quoted(word));
  for (const std::string& word : job.words) parts.push_back(quoted(word));
  return joined(parts, " ");
}

}  // namespace gpushim
