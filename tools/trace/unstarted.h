// The trace of a program that the loader could not start, so that the shim never ran.
#pragma once

#include <string>
#include <vector>

#include "tools/platform/post_mortem.h"

namespace gpushim {

// Writes it into the run's folder if a library of NVIDIA's is missing, or needs one that is.
// Throws std::runtime_error if it cannot.
void write_unstarted_trace(const std::string& folder, const std::string& program,
                           const os::ChildEnding& ending,
                           const std::vector<os::MissingLibrary>& missing);

}  // namespace gpushim
