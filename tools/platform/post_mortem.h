// What only the system can tell about a command's end, since no shim was there to see it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/platform/child.h"

namespace gpushim::os {

// If the command ended as one does that the loader cannot start: the loader's text about each
// library that `program` lacks, in the form "FILE: why".
std::vector<std::string> loader_complaints(const std::string& program, const ChildEnding& ending);

// How many processes the kernel has killed for want of memory, in this cgroup if that can be told.
uint64_t memory_kill_count();

}  // namespace gpushim::os
