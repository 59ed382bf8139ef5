// A report on one of a job's processes.
#pragma once

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// An index of the report's processes. Throws std::runtime_error unless the pick names just one.
size_t find_picked(const Report& report, const Pick& pick);

// Makes that process the subject. Its verdict still says who failed first, since a process that the
// job took down with it would otherwise pass for the cause.
void focus_on(size_t index, Report& report);

}  // namespace gpushim
