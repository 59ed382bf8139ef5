#pragma once

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// Completes the verdicts that rest on both a forked child's trace and its parent's.
void link_forks(Report& report);

}  // namespace gpushim
