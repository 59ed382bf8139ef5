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
  // Whole Python stacks; or native ones, where there is no Python.
  bool stacks = false;
  // The operands that name the run in a command, quoted. Without them no further commands are
  // offered.
  std::optional<std::string> operands{};
  // To say how long ago the run ended, which is for a report that will be read at once.
  uint64_t now_unix_ns = 0;
};

// "Run slurm-4711, started 2026-01-31 23:59:59 CET".
std::string run_text(const Report& report);
// What happened, where, and what to do.
void write_answer(const Report& report, Page& page);
void write_text(const Report& report, const TextOptions& options, std::ostream& out);
void write_advice(const view::Answer& answer, Page& page);

}  // namespace gpushim
