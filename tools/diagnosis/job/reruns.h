// Turns the reruns that a verdict advises into commands for this job.
#pragma once

#include "tools/diagnosis/job/report.h"

namespace gpushim {

// Every command can be pasted as it stands. Where the job's own command line cannot be part of one,
// the command only sets variables, and the user starts the job as before.
void write_reruns(Report& report, const Invocation& invocation);

}  // namespace gpushim
