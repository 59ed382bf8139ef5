// The parts of the text report. Each writes nothing if it has nothing to say.
#pragma once

#include "tools/diagnosis/job/report.h"
#include "tools/output/text/page.h"

namespace gpushim::text {

struct View {
  Page& page;
  const Report& report;
  const Process& process;
  bool full;

  // How many of `count` items to show, if `brief` of them fit the screen.
  size_t shown(size_t count, size_t brief) const { return full || count <= brief ? count : brief; }
};

// The user's line of source in a stack, or a caller's `depth` lines out; empty if it cannot be had.
std::string source_text(const View& view, const Stack& stack, size_t depth = 0);
// Indented rows of one cell: every frame.
void add_frames(const View& view, const Stack& stack, std::vector<Row>& rows);
// The user's line and a few of its callers, or with --full every frame.
void write_stack(const View& view, const Stack& stack);
// Says that `hidden` more are left for --full.
void write_remainder(const View& view, size_t hidden, std::string_view singular,
                     std::string_view plural = {});

void write_suspects(const View& view);
void write_memory(const View& view);
void write_activity(const View& view);
void write_processes(const View& view);

}  // namespace gpushim::text
