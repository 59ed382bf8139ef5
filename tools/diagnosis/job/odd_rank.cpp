#include "tools/diagnosis/job/odd_rank.h"

#include <algorithm>
#include <map>

#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"

namespace gpushim {
namespace {

using Ranks = std::vector<const Process*>;

// The largest set of ranks with one key, and the rest. Nothing if another set is as large.
std::optional<OddRanks> split_by(const Ranks& ranks, std::string (*key_of)(const Process&)) {
  std::map<std::string, Ranks> groups;
  for (const Process* each : ranks) groups[key_of(*each)].push_back(each);
  groups.erase("");
  const auto size = [](const auto& group) { return group.second.size(); };
  const auto largest = std::ranges::max_element(groups, {}, size);
  if (largest == groups.end() || 2 * size(*largest) < ranks.size() ||
      std::ranges::count(groups, size(*largest), size) > 1) {
    return std::nullopt;
  }
  OddRanks found{ranks, largest->second};
  std::erase_if(found.odd, [&](const Process* each) { return key_of(*each) == largest->first; });
  return found;
}

std::string doing_text(const Process& process) {
  const std::string call = call_text(process);
  if (call.empty() && !process.ending.is_running() && !process.ending.failed()) {
    return process.ending.text();
  }
  return fmt::format("{} in {}", process.ending.is_running() ? "is" : "was",
                     call.empty() ? "no CUDA call" : call);
}

}  // namespace

std::optional<OddRanks> find_odd_ranks(const Ranks& ranks) {
  std::optional<OddRanks> found = split_by(ranks, call_text);
  const auto has_count = [](const Process* each) { return each->job.collectives.has_value(); };
  if (found && found->odd.empty() && std::ranges::all_of(ranks, has_count)) {
    found = split_by(ranks, [](const Process& each) {
      return std::to_string(each.job.collectives.value_or(0));
    });
  }
  return found && !found->odd.empty() ? found : std::nullopt;
}

Verdict odd_rank_verdict(const OddRanks& ranks, Confidence confidence) {
  const Process& odd = *ranks.odd[0];
  const Process& usual = *ranks.waiting[0];
  const bool is_stuck = usual.ending.is_running();
  const bool is_elsewhere = call_text(odd) != call_text(usual);
  Verdict verdict(Cause::kHang, confidence, "The job {} stuck, and {} {} from the rest.",
                  is_stuck ? "is" : "was", names_text(ranks.odd),
                  ranks.odd.size() > 1 ? "differ" : "differs");
  if (odd.ending.kind == Ending::Kind::kVanished) {
    verdict = {Cause::kKilled, Confidence::kPossible,
               "The other ranks waited for {}, which left no record of its end. It was killed, or "
               "it was stuck until the launcher stopped it.",
               names_text(ranks.odd)};
    verdict.rerun("Record the signal next time:", {});
  } else {
    if (!is_elsewhere) verdict.kind = "mismatched-collectives";
    if (call_text(odd).empty() && odd.ending.is_running()) verdict.kind = "stalled-rank";
    verdict.advise(
        "Look for a branch, an early exit or a short shard of data that makes one rank skip a "
        "collective.");
  }
  if (odd.ending.is_running()) {
    verdict.suggest(
        "On " + odd.host + ", see where it is:",
        (odd.job.is_python ? "py-spy dump --pid " : "gdb -p ") + std::to_string(odd.pid));
  }
  if (!call_text(odd).empty()) verdict.stack = odd.activity.in_flight[0].stack;

  verdict.because("R{} {}.", names_text(ranks.waiting).substr(1),
                  agreeing(doing_text(usual), ranks.waiting.size()));
  if (is_elsewhere) verdict.because("Rank {} {}.", *odd.rank, doing_text(odd));
  if (odd.job.collectives && usual.job.collectives &&
      odd.job.collectives != usual.job.collectives) {
    verdict.because("Rank {} launched {}, and rank {} launched {}.", *odd.rank,
                    counted(*odd.job.collectives, "NCCL kernel"), *usual.rank,
                    number_text(*usual.job.collectives));
  }
  return verdict;
}

}  // namespace gpushim
