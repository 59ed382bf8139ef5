#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"

namespace gpushim::rules {

std::optional<Verdict> killed(const Case& facts) {
  const Process& process = facts.process;
  const Ending& ending = process.ending;
  if (!ending.killed() || process.has_fault()) return std::nullopt;

  const bool vanished = ending.kind == Ending::Kind::kVanished;
  Verdict verdict{"killed", vanished ? Confidence::kLikely : Confidence::kCertain,
                  vanished ? "The process left no record of its end, so something outside killed "
                             "it, or the host went down."
                           : fmt::format("Something outside the process ended it with {}.",
                                         signal_name(ending.code))};
  if (process.failure) {
    verdict.evidence.push_back(fmt::format("Before that, {}, and nothing shows that it recovered.",
                                           process.failure->text()));
  } else if (facts.has_every_error()) {
    verdict.ruled_out.emplace_back("Not a CUDA error: none was outstanding.");
  }
  if (!process.activity.in_flight.empty() && !vanished) {
    const CallInFlight& call = process.activity.in_flight[0];
    if (call.nanoseconds) {
      verdict.evidence.push_back(fmt::format("Thread {} had been inside {} for {}.", call.thread,
                                             call.call, duration_text(*call.nanoseconds)));
    }
  }
  if (const uint32_t kills = facts.trace.process.memory_kills; kills != 0) {
    verdict.confidence = Confidence::kLikely;
    verdict.summary =
        "The kernel killed the process because the host, or its cgroup, ran out of memory.";
    verdict.evidence.insert(verdict.evidence.begin(),
                            fmt::format("Its oom_kill counter rose by {} during the run.", kills));
    verdict.advice = {{"Use less host memory, as with fewer data-loading workers, or ask the "
                       "scheduler or container for more. The GPU's memory is not the matter."},
                      {"See what it held:", "dmesg -T | grep -i 'killed process'"}};
    return verdict;
  }
  verdict.advice.push_back(
      {"Check the scheduler's or container's log for a time limit, a memory limit or preemption."});
  if (vanished || ending.code == kKillSignal) {
    verdict.advice.push_back(
        {"See whether the host ran out of memory:", "dmesg -T | grep -i 'killed process'"});
  }
  if (vanished)
    verdict.advice.push_back({"Record the signal next time:", facts.rerun("gpushim run --")});
  return verdict;
}

}  // namespace gpushim::rules
