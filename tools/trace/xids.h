// The errors that NVIDIA's kernel module writes to the system log, as rows of the table of errors.
#pragma once

#include "tools/trace/error_table.h"

namespace gpushim {

// Only the common ones.
std::vector<KnownError> xid_rows();

}  // namespace gpushim
