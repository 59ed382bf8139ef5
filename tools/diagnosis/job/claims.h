// How strong each process's claim is to be the one that explains the run.
#pragma once

#include <vector>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// How much a process's own verdict says about the run, most first.
enum class Weight {
  kFailedCall,
  kOwnEnding,
  kOutsideEnding,
  kLostPeer,
  kBystander,
  kTolerated,
  kHealthy
};

struct Claim {
  Diagnosis* diagnosis;
  Weight weight;
  format::Time time;
  // False for a rank's own children, such as data loaders, which inherit its number.
  bool is_rank = false;

  const Process& process() const { return diagnosis->process; }
};

// One for each process of one start of the job, in the same order.
std::vector<Claim> weigh_claims(const std::vector<Diagnosis*>& processes);

// Whether it is a rank that ended because it could not reach another.
bool has_lost_peer(const Process& process);

}  // namespace gpushim
