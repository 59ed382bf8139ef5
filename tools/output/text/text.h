#pragma once

#include <ostream>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

struct TextOptions {
  // Every frame, suspect and process, instead of one screen.
  bool full = false;
  bool colour = false;
};

void write_text(const Report& report, const TextOptions& options, std::ostream& out);

}  // namespace gpushim
