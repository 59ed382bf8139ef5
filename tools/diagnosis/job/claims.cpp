#include "tools/diagnosis/job/claims.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/base/words.h"

namespace gpushim {
namespace {

// What gloo, NCCL and torch.distributed raise in a rank whose peer has died or gone silent.
constexpr std::array kLostPeerWords = {"closed by peer",
                                       "reset by peer",
                                       "remote process exited",
                                       "ncclremoteerror",
                                       "collective operation timeout",
                                       "distnetworkerror",
                                       "nccl communicator was aborted",
                                       "timed out waiting"};

// A launcher sends SIGTERM to the ranks that are left. The shim does not see it arrive, and a
// program that handles it exits as a shell would.
bool may_have_been_stopped(const Process& process) {
  constexpr int32_t kTerminated = 128 + kTerminateSignal;
  const Ending& ending = process.ending;
  return (ending.killed() && ending.code != kKillSignal) ||
         (process.rank && ending.kind == Ending::Kind::kExited && ending.code == kTerminated);
}

Claim claim_of(Diagnosis& each) {
  const Process& process = each.process;
  const bool is_running = process.ending.kind == Ending::Kind::kRunning;
  const bool is_outside =
      (is_running && !process.ending.has_raised) || may_have_been_stopped(process);
  if (each.verdict.is_healthy()) return {&each, Weight::kHealthy, process.ending.time};
  if (process.has_fault() ||
      (process.failure && process.failure->outcome != Outcome::kIgnored && !is_outside)) {
    return {&each, Weight::kFailedCall, process.failure->record.time};
  }
  const Weight weight = is_outside               ? Weight::kOutsideEnding
                        : has_lost_peer(process) ? Weight::kLostPeer
                                                 : Weight::kOwnEnding;
  // A rank may take long over its exit, while its peers give up on it.
  const std::vector<PythonException>& exceptions = process.evidence.exceptions;
  const bool has_time = !is_outside && !exceptions.empty() && exceptions[0].time != 0;
  return {&each, weight, has_time ? exceptions[0].time : process.ending.time};
}

void find_ranks(std::vector<Claim>& claims) {
  std::set<std::pair<std::string_view, uint32_t>> ranked;
  for (const Claim& claim : claims) {
    if (claim.process().rank) ranked.emplace(claim.process().host, claim.process().pid);
  }
  for (Claim& claim : claims) {
    const Process& process = claim.process();
    claim.is_rank = process.rank && !ranked.contains({process.host, process.parent_pid});
  }
}

// A launcher fails because a rank has, and a worker that never used the GPU goes with its parent.
void excuse_bystanders(std::vector<Claim>& claims) {
  std::set<std::pair<std::string_view, uint32_t>> parents;
  for (const Claim& claim : claims) {
    if (claim.is_rank) parents.emplace(claim.process().host, claim.process().parent_pid);
  }
  for (Claim& claim : claims) {
    const Process& process = claim.process();
    const bool is_idle_worker =
        process.activity.total_calls == 0 && may_have_been_stopped(process) && !claim.is_rank;
    if (claim.weight != Weight::kHealthy && !process.failure &&
        (is_idle_worker || parents.contains({process.host, process.pid}))) {
      claim.weight = Weight::kBystander;
    }
  }
}

// Such as a trial of a batch size, which is meant to fail.
void excuse_tolerated_children(std::vector<Claim>& claims) {
  std::map<std::pair<std::string_view, uint32_t>, const Process*> by_pid;
  for (const Claim& claim : claims) {
    by_pid[{claim.process().host, claim.process().pid}] = &claim.process();
  }
  for (Claim& claim : claims) {
    const Process& child = claim.process();
    const auto found = by_pid.find({child.host, child.parent_pid});
    if (claim.weight > Weight::kOwnEnding || child.rank || child.has_fault() ||
        child.ending.kind == Ending::Kind::kRunning || found == by_pid.end()) {
      continue;
    }
    // Any other failure of the parent's may be its way of missing the child.
    const Process& parent = *found->second;
    const bool has_own_story = !parent.ending.failed() || parent.failure.has_value() ||
                               parent.evidence.has_unrelated_exception();
    if (has_own_story && parent.activity.last_launch > child.ending.time) {
      claim.weight = Weight::kTolerated;
    }
  }
}

}  // namespace

bool has_lost_peer(const Process& process) {
  if (!process.rank) return false;
  const auto is_mentioned = [&](const char* words) {
    return process.evidence.exception_mentions(words);
  };
  if (std::any_of(kLostPeerWords.begin(), kLostPeerWords.end(), is_mentioned)) return true;
  // PyTorch's watchdog aborts a rank whose collective has timed out or failed.
  if (process.ending.code != kAbortSignal) return false;
  const std::vector<Frame> frames = process.ending.crash_stack.native_frames();
  return std::any_of(frames.begin(), frames.end(), [](const Frame& frame) {
    return contains(frame.function, "c10d::ProcessGroupNCCL::");
  });
}

std::vector<Claim> weigh_claims(const std::vector<Diagnosis*>& processes) {
  std::vector<Claim> claims;
  claims.reserve(processes.size());
  for (Diagnosis* each : processes) claims.push_back(claim_of(*each));
  find_ranks(claims);
  excuse_bystanders(claims);
  excuse_tolerated_children(claims);
  return claims;
}

}  // namespace gpushim
