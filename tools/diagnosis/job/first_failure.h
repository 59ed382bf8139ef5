#pragma once

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// Sets the run's subject and verdict from those of its processes, of which there is at least one,
// and gives each process its role. It adds to the warnings.
void choose_verdict(Report& report, bool is_one_rank);

}  // namespace gpushim
