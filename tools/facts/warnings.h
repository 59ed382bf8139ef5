#pragma once

#include <string>
#include <vector>

#include "tools/facts/process.h"

namespace gpushim {

// What the user should know whatever the cause: errors that the program ignored, and gaps in the
// trace.
std::vector<std::string> find_warnings(const Trace& trace, const Process& process);

}  // namespace gpushim
