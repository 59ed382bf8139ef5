// Where the driver writes a process's GPU core dump.
#pragma once

#include <string>

#include "tools/trace/trace.h"

namespace gpushim {

// The one that GPUSHIM_BLAME=dump keeps in the run's folder. Empty if there is none.
std::string dump_beside(const Trace& trace);

// The one that CUDA_COREDUMP_FILE or its default names, if it was written while the process ran.
std::string dump_named_by_driver(const Trace& trace);

}  // namespace gpushim
