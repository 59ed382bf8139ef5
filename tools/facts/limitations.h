// What the shim noted that it could not do, in words.
#pragma once

#include <string>
#include <vector>

#include "tools/trace/trace.h"

namespace gpushim {

void add_limitations(const Trace& trace, std::vector<std::string>& warnings);

}  // namespace gpushim
