#pragma once

#include <vector>

#include "tools/trace/trace.h"

namespace gpushim {

// The events that find_window makes its suspects from, oldest first.
std::vector<const format::EventRecord*> window_events(const Trace& trace);

}  // namespace gpushim
