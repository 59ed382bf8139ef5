#include "tools/diagnosis/job/forks.h"

#include <map>

#include "tools/diagnosis/rules/fork_after_init.h"

namespace gpushim {

void link_forks(Report& report) {
  std::map<std::pair<std::string_view, uint32_t>, Diagnosis*> initialisers;
  for (Diagnosis& each : report.processes) {
    if (each.process.evidence.first_init)
      initialisers[{each.process.host, each.process.pid}] = &each;
  }
  for (Diagnosis& child : report.processes) {
    const auto found =
        initialisers.find({child.process.host, child.process.evidence.initialised_by});
    if (found == initialisers.end()) continue;
    Diagnosis& parent = *found->second;
    if (child.verdict.cause == "fork-after-init") {
      child.verdict = fork_verdict(&parent.process, &child.process, child.verdict.confidence);
    }
    // A pool's worker survives the error, and hands it to its parent to die of.
    if (parent.verdict.cause == "framework-error" &&
        error_from_inherited_driver(child.process) != nullptr &&
        parent.process.evidence.may_have_failed_over_gpu()) {
      parent.verdict = fork_verdict(&parent.process, &child.process, Confidence::kLikely);
    }
  }
}

}  // namespace gpushim
