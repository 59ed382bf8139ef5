#pragma once

#include "shim/format/layout.h"

namespace gpushim::trace {

// Shares a file of this size among the sections.
void plan_sections(format::FileHeader& header, uint64_t file_size, uint32_t entry_points);

}  // namespace gpushim::trace
