// Makes the sites add up to the totals, when the trace has dropped some.
#pragma once

#include "tools/trace/trace.h"

namespace gpushim {

// Adds a launch site, and a memory site for each owner, whose stacks are format::kLost.
void add_other_sites(Trace& trace);

}  // namespace gpushim
