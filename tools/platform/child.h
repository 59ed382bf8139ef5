// Running the user's command under the shim.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "shim/format/process.h"

namespace gpushim::os {

// The library that was built or installed with the reader. Throws std::runtime_error if it is gone.
std::string shim_library();

struct ChildEnding {
  uint32_t pid;
  format::Ending kind;
  int32_t code;
  // Zero unless the system keeps it.
  uint64_t unix_ns = 0;
};

struct CannotStart : std::runtime_error {
  CannotStart(const std::string& reason, bool missing)
      : std::runtime_error(reason), is_missing(missing) {}
  bool is_missing;
};

// Passes on signals until the command ends. It gets this process's environment and descriptors.
ChildEnding run_under_shim(const std::vector<std::string>& command);

// Dies of the signal that the child died of, or else returns the status to exit with.
int end_as(const ChildEnding& child);

// How a traced process ended, if this one can tell now that its child has.
std::optional<ChildEnding> known_ending(const format::ProcessRecord& record,
                                        const ChildEnding& child);

}  // namespace gpushim::os
