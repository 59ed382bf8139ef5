// Which product a library belongs to.
#pragma once

#include <string_view>

namespace gpushim::common {

// "PyTorch", or the file's name if it is of no known product. Empty for the driver, the runtime and
// libffi, which allocate only on behalf of their callers.
std::string_view owner_of_library(std::string_view path);

// Whether a kernel's name, mangled or not, is one of NCCL's.
bool is_collective(std::string_view kernel);

}  // namespace gpushim::common
