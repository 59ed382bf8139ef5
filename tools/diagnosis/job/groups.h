// The processes of a run, folded by what happened to them.
#pragma once

#include <string>
#include <vector>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// "0-2, 5". Beyond `most` ranges it ends in "and 12 more". The numbers must be in order.
std::string ranges_text(const std::vector<uint32_t>& numbers, size_t most);
// "rank 3", "ranks 0-2, 5", or for processes with no rank "pids 41, 47".
std::string names_text(const std::vector<const Process*>& processes, size_t most = 4);
// The same, but one alone with no rank is "pid 41 (worker, GPU 2)" or "pid 40 (train.py)".
std::string labelled(const std::vector<const Process*>& processes, size_t most = 4);
// Turns "was killed" into "were killed" for several.
std::string agreeing(std::string deed, size_t count);
// "cuStreamSynchronize at train.py:31 in step". Empty if it is, or was, in no call.
std::string call_text(const Process& process);

// Equal for processes that failed in the same way at the same line. Empty for one that did not.
std::string failure_text(const Process& process, const Verdict& verdict);

// The process whose ending is the job's. That is the subject, unless it is a worker that passed its
// error on and exited normally, or that a healthy job shut down.
const Process& representative(const Report& report);

// In the order of their roles.
std::vector<Group> fold_processes(const std::vector<Diagnosis>& processes);

}  // namespace gpushim
