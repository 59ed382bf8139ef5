#pragma once

#include "shim/format/layout.h"

namespace gpushim::trace {

// No section of these kinds holds more, so that their ids fit in one word together.
inline constexpr unsigned kKernelIdBits = 18;
inline constexpr unsigned kNativeFrameIdBits = 23;
inline constexpr unsigned kPythonFrameIdBits = 21;

// Shares a file of this size among the sections.
void plan_sections(format::FileHeader& header, uint64_t file_size, uint32_t entry_points);

}  // namespace gpushim::trace
