// When ranks wait for each other, the one that is doing something else is the one to look at.
#pragma once

#include "tools/diagnosis/verdict.h"
#include "tools/facts/process.h"

namespace gpushim {

// By rank. Neither is empty.
struct OddRanks {
  std::vector<const Process*> odd;
  std::vector<const Process*> waiting;
};

// Nothing unless at least half of the ranks wait at one place, and some rank does not.
std::optional<OddRanks> find_odd_ranks(const std::vector<const Process*>& ranks);

// For a job whose waiting ranks are stuck, or have given up.
Verdict odd_rank_verdict(const OddRanks& ranks, Confidence confidence);

}  // namespace gpushim
