// The part of this cause that lies in another process's trace.
#pragma once

#include "tools/diagnosis/rules/verdict.h"
#include "tools/facts/process.h"

namespace gpushim {

// The error that the process got for using a driver that it had inherited, or null.
const Error* error_from_inherited_driver(const Process& process);

// `parent` is the process that had initialised the driver, or null if its trace is not at hand.
// `child` is null if it never reached the driver.
Verdict fork_verdict(const Process* parent, const Process* child, Confidence confidence);

}  // namespace gpushim
