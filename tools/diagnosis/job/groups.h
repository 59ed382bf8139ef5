// The processes of a run, folded by what happened to them.
#pragma once

#include <string>
#include <vector>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// "0-2, 5". Beyond `most` ranges it ends in "and 12 more". The numbers must be in order.
std::string ranges_text(const std::vector<uint32_t>& numbers, size_t most);
// "rank 3", "ranks 0-2, 5", or for processes with no rank "pids 41, 47".
std::string names_text(const std::vector<Diagnosis*>& processes, size_t most = 4);
std::string capitalised(std::string text);

// Equal for processes that failed in the same way at the same line. Empty for one that did not.
std::string failure_text(const Diagnosis& diagnosis);

// Fills in `report.groups`, once every process has its role.
void fold_processes(Report& report);

}  // namespace gpushim
