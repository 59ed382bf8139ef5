#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  if (facts.symptom.kind != Symptom::Kind::kSignal) return {};
  const Process& process = facts.process;
  const bool vanished = facts.ending.kind == Ending::Kind::kVanished;
  Verdict verdict(Cause::kKilled, kLikely,
                  "The process left no record of its end, so something outside killed it, or the "
                  "host went down.");
  if (process.memory_kills != 0) {
    verdict.summary =
        "The kernel killed the process because the host, or its cgroup, ran out of memory.";
    verdict.because("Its oom_kill counter rose by {} during the run.", process.memory_kills);
    verdict.advise(
        "Use less host memory, as with fewer data-loading workers, or ask the scheduler or "
        "container for more. The GPU's memory is not the cause.");
    suggest_kernel_log(facts, "See what it held:", "killed process", verdict);
  } else {
    if (!vanished)
      verdict = {Cause::kKilled, kCertain, "Something outside the process ended it with {}.",
                 signal_name(facts.ending.code)};
    verdict.advise(
        "Check the scheduler's or container's log for a time limit, a memory limit or preemption.");
    if (vanished || facts.ending.code == kKillSignal) {
      suggest_kernel_log(facts, "See whether the host ran out of memory:", "killed process",
                         verdict);
    }
    if (vanished) verdict.rerun("Record the signal next time:", {});
  }
  if (process.failure) {
    verdict.because("Before that, {}, and nothing shows that it recovered.",
                    process.failure->text());
  } else if (process.has_every_error) {
    verdict.rule_out("Not a CUDA error: none was outstanding.");
  }
  const std::vector<CallInFlight>& calls = process.activity.in_flight;
  if (!vanished && !calls.empty() && calls[0].nanoseconds) {
    verdict.because("Thread {} had been inside {} for {}.", calls[0].thread, calls[0].call,
                    duration_text(*calls[0].nanoseconds));
  }
  return verdict;
});

}  // namespace gpushim::rules
