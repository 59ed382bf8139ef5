#include "tools/diagnosis/job/odd_rank.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"

namespace gpushim {
namespace {

using Ranks = std::vector<Diagnosis*>;

// A call that records no time may have been caught in passing.
const CallInFlight* longest_call(const Process& process) {
  const std::vector<CallInFlight>& calls = process.activity.in_flight;
  return !calls.empty() && calls[0].nanoseconds ? calls.data() : nullptr;
}

// The largest set of ranks with one key, and the rest. Nothing if another set is as large.
template <typename Key>
std::optional<OddRanks> split_by(const Ranks& ranks, Key key_of, bool may_be_empty_key) {
  std::map<decltype(key_of(ranks[0]->process)), Ranks> groups;
  for (Diagnosis* each : ranks) groups[key_of(each->process)].push_back(each);
  if (!may_be_empty_key) groups.erase(typename decltype(groups)::key_type{});
  const auto by_size = [](const auto& a, const auto& b) {
    return a.second.size() < b.second.size();
  };
  const auto largest = std::max_element(groups.begin(), groups.end(), by_size);
  if (largest == groups.end() || 2 * largest->second.size() < ranks.size() ||
      std::count_if(groups.begin(), groups.end(),
                    [&](const auto& group) { return !by_size(group, *largest); }) > 1) {
    return std::nullopt;
  }
  OddRanks found{{}, largest->second, {}};
  std::copy_if(ranks.begin(), ranks.end(), std::back_inserter(found.odd),
               [&](const Diagnosis* each) { return key_of(each->process) != largest->first; });
  return found;
}

std::string doing_text(const Process& process) {
  const bool is_running = process.ending.kind == Ending::Kind::kRunning;
  const std::string call = call_text(process);
  if (!call.empty()) return fmt::format("{} in {}", is_running ? "is" : "was", call);
  if (is_running) return "is in no CUDA call";
  return process.ending.failed() ? "was in no CUDA call" : process.ending.text();
}

}  // namespace

std::string call_text(const Process& process) {
  const CallInFlight* call = longest_call(process);
  if (call == nullptr) return {};
  const std::string place = process.place(call->stack);
  return place.empty() ? call->call : call->call + " at " + place;
}

std::optional<OddRanks> find_odd_ranks(const std::vector<Diagnosis*>& ranks) {
  if (ranks.size() < 2) return std::nullopt;
  std::optional<OddRanks> found = split_by(ranks, call_text, false);
  const bool differs_in_place = found && !found->odd.empty();
  if (found && !differs_in_place) {
    found = split_by(
        ranks, [](const Process& each) { return each.job.collectives; }, true);
  }
  if (!found || found->odd.empty()) return std::nullopt;

  const Process& usual = found->waiting[0]->process;
  const Process& odd = found->odd[0]->process;
  const bool is_running = usual.ending.kind == Ending::Kind::kRunning;
  const bool are_many = found->waiting.size() > 1;
  found->evidence.push_back(fmt::format(
      "{} {} in {}.", capitalised(names_text(found->waiting)),
      is_running ? (are_many ? "are" : "is") : (are_many ? "were" : "was"), call_text(usual)));
  if (differs_in_place) {
    found->evidence.push_back(fmt::format("Rank {} {}.", odd.rank.value_or(0), doing_text(odd)));
  }
  if (odd.job.collectives != usual.job.collectives) {
    found->evidence.push_back(
        fmt::format("Rank {} launched {}, and rank {} launched {}.", odd.rank.value_or(0),
                    counted(odd.job.collectives, "NCCL kernel"), usual.rank.value_or(0),
                    number_text(usual.job.collectives)));
  }
  return found;
}

Verdict odd_rank_verdict(const OddRanks& ranks) {
  const Diagnosis& odd = *ranks.odd[0];
  const Diagnosis& usual = *ranks.waiting[0];
  const bool is_stuck = usual.verdict.cause == "hang";
  Verdict verdict;
  const Ending& ending = odd.process.ending;
  const std::string name = names_text(ranks.odd);
  if (ending.kind == Ending::Kind::kVanished) {
    verdict = odd.verdict;
    verdict.confidence = Confidence::kPossible;
    verdict.summary = fmt::format(
        "The other ranks waited for {}, which left no record of its end. It was killed, or it "
        "was stuck until the launcher stopped it.",
        name);
  } else {
    verdict = {"hang", is_stuck ? usual.verdict.confidence : Confidence::kLikely,
               fmt::format("The job {} stuck, and {} {} from the rest.", is_stuck ? "is" : "was",
                           name, ranks.odd.size() > 1 ? "differ" : "differs")};
    verdict.advice.push_back(
        {"Look for a branch, an early exit or a short shard of data that makes one rank skip a "
         "collective."});
    if (ending.kind == Ending::Kind::kRunning) {
      verdict.advice.push_back(
          {fmt::format("On {}, see where it is:", odd.process.host),
           fmt::format("{} {}", odd.process.job.is_python ? "py-spy dump --pid" : "gdb -p",
                       odd.process.pid)});
    }
  }
  verdict.evidence = ranks.evidence;
  return verdict;
}

}  // namespace gpushim
