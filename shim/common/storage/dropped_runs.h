// The tally of what has been dropped from the default folder, kept in a file there.
#pragma once

#include <array>
#include <cstdint>

#include "shim/common/run_folder.h"

namespace gpushim::common {

inline constexpr const char* kDroppedRunsFile = ".dropped";

struct DroppedRuns {
  struct Repeats {
    // The first run with that failure.
    RunName of;
    uint64_t count;
  };

  uint64_t healthy;
  uint64_t repeats;
  uint64_t other_failed;
  // The latest first.
  std::array<Repeats, 8> repeated;
};

}  // namespace gpushim::common
