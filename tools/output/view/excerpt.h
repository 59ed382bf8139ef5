// The lines around the one that a report points at.
#pragma once

#include "tools/output/view/view.h"

namespace gpushim::view {

struct Excerpt {
  // Numbers of lines.
  uint32_t first = 0;
  uint32_t marked = 0;
  // With their indentation. Empty if the source is gone, or has changed since the run.
  std::vector<std::string> lines;
};

// Around the user's line in the stack.
Excerpt excerpt(const Process& process, const Stack& stack);

}  // namespace gpushim::view
