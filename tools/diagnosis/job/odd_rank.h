// When ranks wait for each other, the one that is doing something else is the one to look at.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

struct OddRanks {
  // By rank. Neither is empty.
  std::vector<Diagnosis*> odd;
  std::vector<Diagnosis*> waiting;
  // Sentences: what the waiting ranks are doing, and how the first odd one differs.
  std::vector<std::string> evidence;
};

// Nothing unless at least half of the ranks wait at one place, and some rank does not.
std::optional<OddRanks> find_odd_ranks(const std::vector<Diagnosis*>& ranks);

// For a job whose waiting ranks are stuck, or have given up.
Verdict odd_rank_verdict(const OddRanks& ranks);

// "cuStreamSynchronize at train.py:31 in step". Empty if it is, or was, in no call.
std::string call_text(const Process& process);

}  // namespace gpushim
