#include "tools/diagnosis/job/judge.h"

#include <algorithm>
#include <map>

#include "tools/base/words.h"
#include "tools/diagnosis/hang/hang.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/diagnosis/ranking.h"

namespace gpushim {
namespace {

using Kind = Symptom::Kind;

// How much a process's own verdict says about the job, most first.
enum class Weight {
  kFailedCall,
  kOwnEnding,
  kStopped,
  kLostPeer,
  kEndedByJob,
  kBystander,
  kHealthy,
  kTolerated,
};

// A launcher that is not preloaded sends SIGTERM to the ranks that are left. In a trace that has
// no record of that, a program that handles it exits as a shell would.
bool may_have_been_stopped(const Member& member) {
  const Ending& ending = member.process.ending;
  const int32_t signal = ending.signal ? ending.signal->number : ending.code;
  return (member.symptom.kind == Kind::kSignal && signal != kKillSignal) ||
         (member.is_rank() && ending.kind == Ending::Kind::kExited &&
          ending.code == 128 + kTerminateSignal);
}

bool was_ended_by_job(const Member& member) {
  const std::optional<SignalEvent>& signal = member.process.ending.signal;
  return member.symptom.kind == Kind::kSignal && signal &&
         signal->pid != static_cast<int32_t>(member.process.pid) &&
         (signal->is_from_job || member.sender != nullptr);
}

bool has_lost_peer(const Process& process) {
  return process.ending.exceptions.is_about(Topic::kLostWorker) ||
         ((process.rank || process.is_worker) && process.has_lost_peer());
}

bool is_held_up(const Process& process) {
  const Position& position = process.position;
  return process.ending.is_running() && position.is_waiting() && position.is_exact() &&
         position.is_long(position.silent_ns());
}

bool launched_after(const Job& job, const Process& one, const Process& other, format::Time time) {
  return one.activity.last_launch != 0 &&
         job.when(one, one.activity.last_launch) > job.when(other, time);
}

// Such as a trial of a batch size, which is meant to fail; a first attempt; or a helper.
bool was_tolerated(const Job& job, const Member& member) {
  const Process& child = member.process;
  const Process* parent = member.parent;
  const bool was_forced = child.ending.killed() && !child.ending.signal;
  if (child.rank || child.has_fault() || was_forced) return false;
  const format::Time failed = child.ending.caught ? child.ending.failed_at() : child.ending.time;
  const auto has_taken_over = [&](const Member& other) {
    return other.symptom.kind == Kind::kNone && launched_after(job, other.process, child, failed) &&
           (child.is_idle() ||
            (parent != nullptr && other.parent == parent &&
             job.when(other.process, other.process.began) > job.when(child, failed)));
  };
  if (parent == nullptr)
    return child.is_idle() && std::ranges::any_of(job.members(), has_taken_over);

  const ExceptionChain& parents = parent->ending.exceptions;
  if (!child.ending.exceptions.empty() && parents.passes_on(child.ending.exceptions[0]))
    return false;
  if (parents.is_about(Topic::kClosedChannel) && parent->ending.came_soon_after(failed))
    return false;
  // Any other failure of the parent's may be its way of missing the child.
  const bool has_own_story =
      !parent->ending.failed() || parent->failure || parents.relevance() == Relevance::kUnrelated;
  const bool went_on = launched_after(job, *parent, child, failed);
  if (child.is_idle()) return has_own_story || (went_on && !parent->ending.came_soon_after(failed));
  return has_own_story && (went_on || std::ranges::any_of(job.members(), has_taken_over));
}

Weight weigh(const Job& job, const Member& member) {
  const Process& process = member.process;
  const Kind kind = member.symptom.kind;
  if (kind == Kind::kNone) return Weight::kHealthy;
  if (kind == Kind::kFault) return Weight::kFailedCall;
  if (was_ended_by_job(member) && !process.failure) return Weight::kEndedByJob;
  const bool was_stopped = may_have_been_stopped(member);
  // A launcher fails because a rank has, and a worker that never used the GPU goes with its parent.
  const bool is_idle_worker = was_stopped && process.activity.total_calls == 0 && !member.is_rank();
  const bool was_told_to_stop =
      kind == Kind::kSignal && (process.ending.signal || member.is_launcher);
  if (!process.failure && !was_told_to_stop && (member.is_launcher || is_idle_worker)) {
    return Weight::kBystander;
  }
  if (was_stopped) return Weight::kStopped;
  const bool has_failed_call = process.failure && process.failure->outcome != Outcome::kIgnored;
  if (!has_failed_call && has_lost_peer(process)) return Weight::kLostPeer;
  if (was_tolerated(job, member)) return Weight::kTolerated;
  return has_failed_call ? Weight::kFailedCall : Weight::kOwnEnding;
}

// A process's claim to be the one that explains its start of the job.
struct Claim {
  size_t index;
  const Member* member;
  Verdict verdict;
  Weight weight;
  Role role = Role::kHealthy;

  const Process& process() const { return member->process; }
  format::Time time() const {
    return weight == Weight::kFailedCall ? process().failure->record.time : member->symptom.time;
  }
};

class Start {
 public:
  Start(const Job& job, const std::vector<size_t>& indices) : job_(job) {
    for (const size_t index : indices) {
      const Member& member = job.members()[index];
      claims.push_back({index, &member, diagnose(job, member), weigh(job, member)});
      if (member.is_rank()) ranks.push_back(&member.process);
    }
    first = choose_first();
    verdict = first->verdict;
    for (Claim& claim : claims) {
      if (claim.weight == Weight::kTolerated) claim.role = Role::kFailed;
    }
    if ((!is_explained() && blame_hang()) || !has_failed()) return;
    const std::string failure = failure_text(first->process(), verdict);
    for (Claim& claim : claims) claim.role = role_of(claim, failure);
    if (first->process().rank) describe_ranks();
  }

  bool has_failed() const { return first->weight < Weight::kHealthy; }

  bool is_successful_retry_of(const Start& earlier) const {
    const Process& failed = earlier.first->process();
    return first->weight == Weight::kHealthy && std::ranges::any_of(claims, [&](const Claim& each) {
             const Process& again = each.process();
             return again.arguments == failed.arguments && again.directory == failed.directory &&
                    again.ending.kind == Ending::Kind::kExited && again.activity.launches != 0;
           });
  }

  std::vector<Claim> claims;
  std::vector<const Process*> ranks;
  Claim* first;
  Verdict verdict;
  std::optional<Stall> stall;

 private:
  bool is_explained() const { return first->weight <= Weight::kOwnEnding; }

  bool is_surely_before(const Claim& one, const Claim& other) const {
    return job_.is_surely_before(one.process(), one.time(), other.process(), other.time());
  }

  Claim* choose_first() {
    Claim* best = &*std::ranges::min_element(claims, {}, [&](const Claim& claim) {
      const auto calls = static_cast<int64_t>(claim.process().activity.total_calls / 2);
      const bool is_healthy = claim.weight == Weight::kHealthy;
      return std::pair(claim.weight,
                       is_healthy ? -calls : job_.when(claim.process(), claim.time()));
    });
    // The death of one rank can break the GPU work of another, and a signal from outside can make
    // anything fail.
    for (Claim& claim : claims) {
      const bool is_rival =
          (claim.weight == Weight::kOwnEnding && claim.member->is_rank()) ||
          (claim.weight == Weight::kStopped && claim.member->symptom.kind == Kind::kSignal &&
           best->weight < Weight::kStopped &&
           claim.process().ending.kind != Ending::Kind::kVanished);
      if (is_rival && is_surely_before(claim, *best)) best = &claim;
    }
    return best;
  }

  // A parent gives up on its child, and the job puts down the rest.
  bool has_only_followed(const Claim& claim) const {
    const bool is_echo = claim.weight == Weight::kEndedByJob || claim.weight == Weight::kLostPeer;
    if (is_echo) return first->weight < claim.weight;
    const Process& process = claim.process();
    const ExceptionChain& own = process.ending.exceptions;
    const ExceptionChain& firsts = first->process().ending.exceptions;
    if (!firsts.empty() && !process.rank && own.passes_on(firsts[0]) &&
        claim.member->parent != first->member->parent) {
      return true;
    }
    const bool is_kin =
        first->member->parent == &process || claim.member->parent == &first->process();
    return is_kin && !process.failure &&
           (own.relevance() != Relevance::kUnrelated || own.is_about(Topic::kClosedChannel));
  }

  Role role_of(const Claim& claim, const std::string& first_failure) const {
    const Process& process = claim.process();
    if (claim.weight == Weight::kHealthy)
      return is_held_up(process) ? Role::kWaiting : Role::kHealthy;
    if (&claim == first) return Role::kFirst;
    if (claim.weight == Weight::kTolerated) return Role::kFailed;
    if (has_only_followed(claim)) return Role::kFollowed;
    // A launcher follows its SIGTERM with SIGKILL.
    const bool may_follow = claim.weight > Weight::kOwnEnding ||
                            (process.ending.killed() && is_surely_before(*first, claim));
    if ((process.rank || claim.weight == Weight::kBystander) && !process.failure && may_follow &&
        (is_explained() || claim.weight > first->weight)) {
      return Role::kFollowed;
    }
    return failure_text(process, claim.verdict) == first_failure ? Role::kSame : Role::kFailed;
  }

  bool blame_hang() {
    std::vector<const Member*> members;
    std::map<const Process*, Claim*> claim_of;
    for (Claim& claim : claims) {
      members.push_back(claim.member);
      claim_of[&claim.process()] = &claim;
    }
    const std::optional<Hang> hang = find_hang(job_, members);
    if (!hang || (hang->verdict.is_healthy() && has_failed())) return false;
    const Peers& odd = hang->blockage.odd;
    const Peers& waiting = hang->blockage.waiting;
    verdict = hang->verdict;
    if (!waiting.empty()) stall = describe_stall(hang->blockage);
    if (verdict.is_healthy()) return true;
    const Verdict& ending = first->verdict;
    if (verdict.confidence == Confidence::kPossible && ending.cause == Cause::kKilled &&
        verdict.cause != ending.cause) {
      verdict.alternatives.push_back(
          {ending.cause, Confidence::kPossible, "It was only slow, not hung. " + ending.summary});
    }
    for (Claim& claim : claims) {
      if (claim.weight < Weight::kHealthy) claim.role = Role::kFollowed;
      if (is_held_up(claim.process())) claim.role = Role::kWaiting;
    }
    for (const Process* each : waiting) {
      if (each->ending.is_running()) claim_of[each]->role = Role::kWaiting;
    }
    for (const Process* each : odd) claim_of[each]->role = Role::kSame;
    first = claim_of[odd.empty() ? waiting[0] : odd[0]];
    first->role = Role::kFirst;
    first->weight = Weight::kStopped;
    for (Claim& claim : claims) {
      if (claim.role <= Role::kSame || claim.role == Role::kWaiting) claim.verdict = verdict;
    }
    return true;
  }

  size_t count_ranks(Role role) const {
    return std::ranges::count_if(claims,
                                 [&](auto& it) { return it.member->is_rank() && it.role == role; });
  }

  std::string order_sentence() const {
    std::vector<const Process*> rivals;
    for (const Claim& claim : claims) {
      if ((claim.role == Role::kSame || claim.role == Role::kFailed) && claim.member->is_rank() &&
          claim.weight == first->weight && !is_surely_before(*first, claim)) {
        rivals.push_back(&claim.process());
      }
    }
    std::string sentence = fmt::format("Rank {} failed ", *first->process().rank);
    sentence += rivals.empty() ? "first"
                               : "at about the same time as " + names_text(rivals) +
                                     ", and the hosts' clocks cannot tell which was first";
    if (const size_t same = count_ranks(Role::kSame)) {
      sentence += fmt::format("; {} failed in the same way", counted(same, "other"));
    }
    if (const size_t followed = count_ranks(Role::kFollowed)) {
      sentence += fmt::format("; {} ended with no error of {} own", counted(followed, "other"),
                              followed > 1 ? "their" : "its");
    }
    return sentence + '.';
  }

  void describe_ranks() {
    const Process& process = first->process();
    std::vector<std::string>& evidence = verdict.evidence;
    const size_t alike = count_ranks(Role::kSame);
    const bool stands_out =
        first->weight == Weight::kStopped && alike == 0 && count_ranks(Role::kFollowed) != 0;
    if (ranks.size() > 1 && (is_explained() || stands_out)) {
      evidence.insert(evidence.begin(), order_sentence());
    } else if (alike != 0 && !process.ending.is_running()) {
      evidence.insert(evidence.begin(), counted(alike + 1, "rank") +
                                            " ended in the same way, and none shows why. The "
                                            "launcher's log names the one that died first.");
    }
    if (process.ending.kind == Ending::Kind::kVanished && process.job.is_from_elsewhere &&
        !is_explained()) {
      verdict.limit_to(Confidence::kPossible);
      verdict.because("It may still be running: gpushim cannot check that from another host.");
    }
  }

  const Job& job_;
};

}  // namespace

Judgement judge(const Job& job) {
  std::vector<Start> starts;
  starts.reserve(job.starts().size());
  size_t chosen = 0;
  std::vector<std::string> warnings;
  const auto note_survived = [&](const Claim& claim) {
    warnings.push_back(
        fmt::format("The job continued after {} {}: {}.", labelled({&claim.process()}),
                    claim.process().ending.caught ? "had failed" : claim.process().ending.text(),
                    failure_text(claim.process(), claim.verdict)));
  };
  for (const std::vector<size_t>& indices : job.starts()) {
    const Start& start = starts.emplace_back(job, indices);
    const Start& before = starts[chosen];
    for (const Claim& claim : start.claims) {
      if (claim.weight == Weight::kTolerated && !claim.process().is_idle()) note_survived(claim);
    }
    const bool is_cured = before.has_failed() && start.is_successful_retry_of(before);
    if (is_cured) note_survived(*before.first);
    const bool is_only_helpers = start.first->weight == Weight::kTolerated;
    if (start.has_failed() || is_cured || (!before.has_failed() && !is_only_helpers)) {
      chosen = starts.size() - 1;
    }
  }
  const Start& last = starts[chosen];
  Judgement judgement{std::vector<Part>(job.members().size()),
                      last.first->index,
                      last.verdict,
                      last.ranks,
                      warnings,
                      last.stall};
  for (const Start& start : starts) {
    for (const Claim& claim : start.claims) {
      Part& part = judgement.parts[claim.index];
      part = {claim.verdict, &start == &last ? claim.role : Role::kOtherStart};
      if (claim.role != Role::kFollowed) continue;
      part.verdict = {Cause::kNone, Confidence::kLikely,
                      "No failure of its own: it {} after {} had failed.",
                      claim.process().ending.text(), names_text({&start.first->process()})};
    }
  }
  // A command that has no ranks is no start of a distributed job.
  const auto counts = [&](const Start& start) {
    return last.ranks.empty() || !start.ranks.empty();
  };
  if (const auto total = std::ranges::count_if(starts, counts);
      total > 1 && !last.verdict.is_healthy()) {
    judgement.verdict.because(
        "{} started {} times in this run. This report is about attempt {}, the last that failed.",
        last.ranks.empty() ? "A program was" : "The ranks were", total,
        std::count_if(starts.data(), &starts[chosen], counts) + 1);
  }
  return judgement;
}

}  // namespace gpushim
