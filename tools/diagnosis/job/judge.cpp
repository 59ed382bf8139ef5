#include "tools/diagnosis/job/judge.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/diagnosis/job/odd_rank.h"

namespace gpushim {

Judge::Judge(const Timeline& timeline, const Processes& processes)
    : timeline_(timeline), claims_(weigh_claims(processes)) {
  for (const Claim& claim : claims_) {
    if (claim.is_rank) ranks_.push_back(claim.diagnosis);
  }
  first_ = choose_first();
  verdict_ = first_.diagnosis->verdict;
  if (first_.weight == Weight::kHealthy) return;
  const bool is_explained = first_.weight <= Weight::kOwnEnding;
  if (is_explained || !blame_odd_rank()) give_roles(is_explained);
  if (first_.process().rank) describe_job(is_explained);
  if (first_.weight == Weight::kTolerated) {
    verdict_.evidence.push_back(
        fmt::format("Its parent, pid {}, went on using the GPU after that, and did not fail.",
                    first_.process().parent_pid));
  }
}

bool Judge::is_surely_before(const Claim& one, const Claim& other) const {
  return timeline_.is_surely_before(one.process(), one.time, other.process(), other.time);
}

Claim Judge::choose_first() const {
  const auto precedence = [&](const Claim& claim) {
    const auto calls = static_cast<int64_t>(claim.process().activity.total_calls / 2);
    const bool is_healthy = claim.weight == Weight::kHealthy;
    return std::pair(claim.weight,
                     is_healthy ? -calls : timeline_.when(claim.process(), claim.time));
  };
  Claim first = *std::min_element(claims_.begin(), claims_.end(),
                                  [&](auto& a, auto& b) { return precedence(a) < precedence(b); });
  // The death of one rank can break the GPU work of another.
  for (const Claim& claim : claims_) {
    if (claim.weight == Weight::kOwnEnding && claim.is_rank && is_surely_before(claim, first)) {
      first = claim;
    }
  }
  return first;
}

void Judge::give_roles(bool is_explained) {
  const std::string failure = failure_text(*first_.diagnosis);
  for (const Claim& claim : claims_) {
    Diagnosis& each = *claim.diagnosis;
    const Process& process = each.process;
    if (claim.weight == Weight::kHealthy) continue;
    // A launcher follows its SIGTERM with SIGKILL.
    const bool was_killed_later = process.ending.killed() && is_surely_before(first_, claim);
    const bool may_follow = claim.weight > Weight::kOwnEnding ||
                            (claim.weight == Weight::kOwnEnding && was_killed_later);
    if (&each == first_.diagnosis) {
      each.role = Role::kFirst;
    } else if (process.ending.kind == Ending::Kind::kRunning && !process.failure &&
               !process.ending.has_raised) {
      each.role = Role::kWaiting;
    } else if ((process.rank || claim.weight == Weight::kBystander) && !process.failure &&
               may_follow && (is_explained || claim.weight > first_.weight)) {
      follow(each);
    } else {
      each.role = failure_text(each) == failure ? Role::kSame : Role::kFailed;
    }
  }
}

void Judge::follow(Diagnosis& each) const {
  each.role = Role::kFollowed;
  each.verdict = {"none", Confidence::kLikely,
                  fmt::format("No failure of its own: it {} after {} had failed.",
                              each.process.ending.text(), names_text({first_.diagnosis}))};
}

bool Judge::blame_odd_rank() {
  const std::optional<OddRanks> found = find_odd_ranks(ranks_);
  if (!found) return false;
  Diagnosis& odd = *found->odd[0];
  const Diagnosis& usual = *found->waiting[0];
  const bool is_stuck = usual.verdict.cause == "hang";
  const bool gave_up = has_lost_peer(usual.process);
  // Ranks that were all stopped at once, as at a time limit, are each somewhere in a step.
  if (!is_stuck && !gave_up) return false;

  verdict_ = odd_rank_verdict(*found);
  first_ = {&odd, Weight::kOutsideEnding, odd.process.ending.time, true};
  for (Diagnosis* each : found->odd) each->role = each == &odd ? Role::kFirst : Role::kSame;
  for (Diagnosis* each : found->waiting) {
    each->role = Role::kWaiting;
    if (!is_stuck) follow(*each);
  }
  for (const Claim& claim : claims_) {
    if (claim.weight == Weight::kBystander) follow(*claim.diagnosis);
  }
  odd.verdict = verdict_;
  has_odd_rank_ = true;
  return true;
}

Judge::Processes Judge::ranks_with(Role role) const {
  Processes chosen;
  std::copy_if(ranks_.begin(), ranks_.end(), std::back_inserter(chosen),
               [&](const Diagnosis* each) { return each->role == role; });
  return chosen;
}

std::string Judge::order_sentence() const {
  Processes rivals;
  for (const Claim& claim : claims_) {
    const Role role = claim.diagnosis->role;
    if ((role == Role::kSame || role == Role::kFailed) && claim.is_rank &&
        claim.weight == first_.weight && !is_surely_before(first_, claim)) {
      rivals.push_back(claim.diagnosis);
    }
  }
  const std::string name = capitalised(names_text({first_.diagnosis}));
  std::string sentence = rivals.empty()
                             ? name + " failed first"
                             : fmt::format(
                                   "{} failed at about the same time as {}, and the hosts' "
                                   "clocks cannot tell which was first",
                                   name, names_text(rivals));
  if (const size_t same = ranks_with(Role::kSame).size()) {
    sentence += fmt::format("; {} failed in the same way", counted(same, "other"));
  }
  if (const size_t followed = ranks_with(Role::kFollowed).size()) {
    sentence += fmt::format("; {} ended with no error of {} own", counted(followed, "other"),
                            followed > 1 ? "their" : "its");
  }
  return sentence + '.';
}

void Judge::describe_job(bool is_explained) {
  const Process& first = first_.process();
  std::vector<std::string>& evidence = verdict_.evidence;
  const size_t alike = ranks_with(Role::kSame).size();
  const bool stands_out =
      first_.weight == Weight::kOutsideEnding && alike == 0 && !ranks_with(Role::kFollowed).empty();
  if (ranks_.size() > 1 && !has_odd_rank_) {
    if (is_explained || stands_out) {
      evidence.insert(evidence.begin(), order_sentence());
    } else if (first.ending.kind != Ending::Kind::kRunning && alike != 0) {
      evidence.insert(evidence.begin(),
                      fmt::format("{} ended in the same way, and none shows why. The launcher's "
                                  "log names the first that it lost.",
                                  counted(alike + 1, "rank")));
    }
  }
  if (first.ending.kind == Ending::Kind::kVanished && first.job.is_from_elsewhere &&
      !is_explained) {
    verdict_.confidence = Confidence::kPossible;
    evidence.emplace_back(
        "If it still runs on its own host, this is only how its trace looks from here.");
  }
}

}  // namespace gpushim
