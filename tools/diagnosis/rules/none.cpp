#include <fmt/core.h>

#include "tools/diagnosis/rules/rules.h"

namespace gpushim::rules {

std::optional<Verdict> none(const Case& facts) {
  const Process& process = facts.process;
  if (process.ending.failed() || process.failure) return std::nullopt;
  return Verdict{"none", facts.has_every_error() ? Confidence::kCertain : Confidence::kPossible,
                 fmt::format("No failure{}: the program {}.",
                             process.ending.kind == Ending::Kind::kRunning ? " so far" : "",
                             process.ending.text())};
}

}  // namespace gpushim::rules
