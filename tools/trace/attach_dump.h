// Joins a GPU core dump to the trace of the process that it is of.
#pragma once

#include <string>
#include <vector>

#include "tools/trace/trace.h"

namespace gpushim {

// Takes one of those given, or else the one that the driver wrote: see dump_paths.h. The driver
// aborts a process that it has dumped, so the dump may be the only record of the fault.
// Returns a sentence on why that dump cannot be read, if so.
std::string attach_dump(const std::vector<CoreDump>& given, Trace& trace);

}  // namespace gpushim
