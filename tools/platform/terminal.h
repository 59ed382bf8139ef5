#pragma once

#include <cstddef>

namespace gpushim::os {

struct TerminalSize {
  size_t columns = 80;
  size_t rows = 24;
};

// Of standard output; the defaults if it does not say.
TerminalSize terminal_size();

}  // namespace gpushim::os
