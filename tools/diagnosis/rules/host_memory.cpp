// SIGKILL leaves its victim no time to look around, but a relative that outlives it does.
#include "tools/diagnosis/rules/host.h"

namespace gpushim::rules {
namespace {

// The counter is as old as the cgroup, so it takes a peak at the limit too.
// With no limit, it takes a parent that was spared: a scheduler would have ended them both.
bool has_cgroup_killed(const Case& facts) {
  const HostFacts& host = host_of(facts);
  const std::optional<uint64_t> limit = host.number(fact::kMemoryLimit);
  if (!limit) return &surveyed(facts) == facts.member.parent && host.number(fact::kMemoryKills) > 0;
  return host.number(fact::kMemoryKills) > 0 &&
         host.number(fact::kMemoryPeak).value_or(*limit) >= *limit - *limit / 20;
}

const Remark kRemark([](const Case& facts, Verdict& verdict) {
  const Ending& ending = facts.ending;
  const bool has_no_sender =
      !ending.signal && (ending.kind == Ending::Kind::kVanished || ending.code == kKillSignal);
  if (verdict.cause != Cause::kKilled || !has_no_sender) return;
  const HostFacts& host = host_of(facts);
  if (verdict.kind != "host-memory" && has_cgroup_killed(facts)) {
    verdict.kind = "host-memory";
    verdict.confidence = kLikely;
    verdict.summary =
        "The Linux OOM killer ended the process: the job ran out of CPU RAM (not GPU memory).";
    verdict.evidence.clear();
    verdict.because("The OOM killer has ended {} in the job's cgroup.",
                    counted(host.number(fact::kMemoryKills).value_or(0), "process", "processes"));
  }
  if (verdict.kind != "host-memory") return cite_host_memory(facts, verdict);
  cite_host_memory(facts, verdict);
  verdict.advice.clear();
  advise_more_host_memory(facts, verdict);
  suggest_kernel_log(facts,
                     "See how much RAM the process was using, in the system log:", "killed process",
                     verdict);
});

}  // namespace
}  // namespace gpushim::rules
