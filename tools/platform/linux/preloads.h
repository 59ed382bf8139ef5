#pragma once

#include <string>

namespace gpushim::os {

// The LD_PRELOAD for a child that is to run under the shim.
std::string preloads_with_shim();

}  // namespace gpushim::os
