// What only the system can tell about a command's end, since no shim was there to see it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/platform/child.h"

namespace gpushim::os {

struct MissingLibrary {
  std::string file;
  std::string needed_by;
};

// The libraries that `program` lacks, if it ended as one does that the loader cannot start.
std::vector<MissingLibrary> loader_complaints(const std::string& program,
                                              const ChildEnding& ending);

// How many processes the kernel has killed for want of memory, in this cgroup if that can be told.
uint64_t memory_kill_count();

}  // namespace gpushim::os
