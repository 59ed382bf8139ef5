#pragma once

#include <ostream>

#include "tools/diagnosis/job/report.h"
#include "tools/output/text/page.h"
#include "tools/output/view/view.h"

namespace gpushim {

struct TextOptions {
  // Every frame, suspect and process, instead of one screen.
  bool full = false;
  bool colour = false;
};

void write_text(const Report& report, const TextOptions& options, std::ostream& out);
void write_advice(const view::Answer& answer, Page& page);

}  // namespace gpushim
