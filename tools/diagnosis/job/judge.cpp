#include "tools/diagnosis/job/judge.h"

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/diagnosis/job/odd_rank.h"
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
  kBystander,
  kTolerated,
  kHealthy
};

// A launcher sends SIGTERM to the ranks that are left. The shim does not see it arrive, and a
// program that handles it exits as a shell would.
bool may_have_been_stopped(const Process& process) {
  const Ending& ending = process.ending;
  return (ending.killed() && ending.code != kKillSignal) ||
         (process.rank && ending.kind == Ending::Kind::kExited &&
          ending.code == 128 + kTerminateSignal);
}

bool has_lost_peer(const Process& process) {
  if (!process.rank) return false;
  // PyTorch's watchdog aborts a rank whose collective has timed out or failed.
  return process.ending.exceptions.is_about(Topic::kLostPeer) ||
         (process.ending.code == kAbortSignal &&
          std::ranges::any_of(process.ending.crash_stack.native_frames(), [](const Frame& frame) {
            return contains(frame.function, "c10d::ProcessGroupNCCL::");
          }));
}

// Such as a trial of a batch size, which is meant to fail.
bool was_tolerated(const Member& member) {
  const Process& child = member.process;
  const Process* parent = member.parent;
  if (parent == nullptr || child.rank || child.has_fault() || child.ending.is_running())
    return false;
  // Any other failure of the parent's may be its way of missing the child.
  const bool has_own_story = !parent->ending.failed() || parent->failure ||
                             parent->ending.exceptions.relevance() == Relevance::kUnrelated;
  return has_own_story && parent->activity.last_launch > child.ending.time;
}

Weight weigh(const Member& member) {
  const Process& process = member.process;
  const Kind kind = member.symptom.kind;
  if (kind == Kind::kNone) return Weight::kHealthy;
  if (kind == Kind::kFault) return Weight::kFailedCall;
  const bool was_stopped = may_have_been_stopped(process);
  // A launcher fails because a rank has, and a worker that never used the GPU goes with its parent.
  const bool is_idle_worker = was_stopped && process.activity.total_calls == 0 && !member.is_rank;
  if (!process.failure && (member.is_launcher || is_idle_worker)) return Weight::kBystander;
  if (was_stopped || kind == Kind::kStall) return Weight::kStopped;
  const bool has_failed_call = process.failure && process.failure->outcome != Outcome::kIgnored;
  if (!has_failed_call && has_lost_peer(process)) return Weight::kLostPeer;
  if (was_tolerated(member)) return Weight::kTolerated;
  return has_failed_call ? Weight::kFailedCall : Weight::kOwnEnding;
}

// A process's claim to be the one that explains its start of the job.
struct Claim {
  size_t index;
  const Member* member;
  Verdict verdict;
  Weight weight = weigh(*member);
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
      claims.push_back({index, &member, diagnose(job, member)});
      if (member.is_rank) ranks.push_back(&member.process);
    }
    first = choose_first();
    verdict = first->verdict;
    if (first->weight == Weight::kHealthy || (!is_explained() && blame_odd_rank())) return;
    const std::string failure = failure_text(first->process(), verdict);
    for (Claim& claim : claims) claim.role = role_of(claim, failure);
    if (first->process().rank) describe_ranks();
    if (first->weight == Weight::kTolerated) {
      verdict.because("Its parent, pid {}, went on using the GPU after that, and did not fail.",
                      first->process().parent_pid);
    }
  }

  std::vector<Claim> claims;
  std::vector<const Process*> ranks;
  Claim* first;
  Verdict verdict;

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
    // The death of one rank can break the GPU work of another.
    for (Claim& claim : claims) {
      const bool is_rival = claim.weight == Weight::kOwnEnding && claim.member->is_rank;
      if (is_rival && is_surely_before(claim, *best)) best = &claim;
    }
    return best;
  }

  Role role_of(const Claim& claim, const std::string& first_failure) const {
    const Process& process = claim.process();
    if (claim.weight == Weight::kHealthy) return Role::kHealthy;
    if (&claim == first) return Role::kFirst;
    if (claim.member->symptom.kind == Kind::kStall) return Role::kWaiting;
    // A launcher follows its SIGTERM with SIGKILL.
    const bool may_follow = claim.weight > Weight::kOwnEnding ||
                            (process.ending.killed() && is_surely_before(*first, claim));
    if ((process.rank || claim.weight == Weight::kBystander) && !process.failure && may_follow &&
        (is_explained() || claim.weight > first->weight)) {
      return Role::kFollowed;
    }
    return failure_text(process, claim.verdict) == first_failure ? Role::kSame : Role::kFailed;
  }

  bool blame_odd_rank() {
    const std::optional<OddRanks> found = find_odd_ranks(ranks);
    if (!found) return false;
    const auto claim_of = [&](const Process* process) -> Claim& {
      return *std::ranges::find(claims, process, [](const Claim& each) { return &each.process(); });
    };
    const Claim& usual = claim_of(found->waiting[0]);
    const bool is_stuck = usual.member->symptom.kind == Kind::kStall;
    // Ranks that were all stopped at once, as at a time limit, are each somewhere in a step.
    if (!is_stuck && !has_lost_peer(usual.process())) return false;
    for (Claim& claim : claims) {
      if (claim.weight == Weight::kBystander) claim.role = Role::kFollowed;
    }
    for (const Process* each : found->odd) claim_of(each).role = Role::kSame;
    for (const Process* each : found->waiting) {
      claim_of(each).role = is_stuck ? Role::kWaiting : Role::kFollowed;
    }
    first = &claim_of(found->odd[0]);
    first->role = Role::kFirst;
    verdict = odd_rank_verdict(*found, is_stuck ? usual.verdict.confidence : Confidence::kLikely);
    first->verdict = verdict;
    return true;
  }

  size_t count_ranks(Role role) const {
    return std::ranges::count_if(claims,
                                 [&](auto& it) { return it.member->is_rank && it.role == role; });
  }

  std::string order_sentence() const {
    std::vector<const Process*> rivals;
    for (const Claim& claim : claims) {
      if ((claim.role == Role::kSame || claim.role == Role::kFailed) && claim.member->is_rank &&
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
                                            "launcher's log names the first that it lost.");
    }
    if (process.ending.kind == Ending::Kind::kVanished && process.job.is_from_elsewhere &&
        !is_explained()) {
      verdict.limit_to(Confidence::kPossible);
      verdict.because(
          "If it still runs on its own host, this is only how its trace looks from here.");
    }
  }

  const Job& job_;
};

}  // namespace

Judgement judge(const Job& job) {
  std::vector<Start> starts;
  starts.reserve(job.starts().size());
  size_t chosen = 0;
  for (const std::vector<size_t>& indices : job.starts()) {
    const bool has_failed = !starts.emplace_back(job, indices).verdict.is_healthy();
    if (has_failed || starts[chosen].verdict.is_healthy()) chosen = starts.size() - 1;
  }
  const Start& last = starts[chosen];
  Judgement judgement{std::vector<Part>(job.members().size()), last.first->index, last.verdict,
                      last.ranks};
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
        "{} started {} times in this run. This is start {}, the last that failed.",
        last.ranks.empty() ? "A program was" : "The ranks were", total,
        std::count_if(starts.data(), &starts[chosen], counts) + 1);
  }
  return judgement;
}

}  // namespace gpushim
