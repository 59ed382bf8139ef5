#pragma once

#include <vector>

#include "tools/trace/trace.h"

namespace gpushim {

// Removes, from unfinished operations in order of time, those that final markers show never began.
void remove_kept_back(const Trace& trace, std::vector<const format::EventRecord*>& unfinished);

}  // namespace gpushim
