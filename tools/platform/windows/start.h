#pragma once

#include <array>
#include <string>
#include <vector>

#include "tools/platform/windows/win32.h"

namespace gpushim::os {

struct Started {
  Handle process;
  // Why the shim was not injected, if it was to be and was not.
  std::string_view obstacle;
};

// The handles are its input, output and error. Throws CannotStart.
Started start(const std::vector<std::string>& command, const std::array<HANDLE, 3>& streams,
              bool is_under_shim);

// As numbers of Windows' own clock.
struct ProcessTimes {
  uint64_t created;
  uint64_t exited;
};
ProcessTimes times_of(HANDLE process);

}  // namespace gpushim::os
