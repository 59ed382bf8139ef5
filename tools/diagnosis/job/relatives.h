// What one process's trace tells of another.
#pragma once

#include <map>
#include <vector>

#include "tools/facts/process.h"

namespace gpushim {

// Adds the children that left no trace, and whose ends may matter.
void add_untraced_children(std::vector<Process>& processes);

// The processes, by index, that caught an exception of which another then died; with the time that
// `analyse` takes.
std::map<size_t, format::Time> find_passed_on(const std::vector<Process>& processes);

}  // namespace gpushim
