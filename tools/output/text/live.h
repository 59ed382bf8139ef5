// One screen of `gpushim watch`.
#pragma once

#include "tools/output/view/live.h"
#include "tools/platform/terminal.h"

namespace gpushim {

// No line is wider than the screen, and there are fewer lines than it has rows, or it would scroll.
std::vector<std::string> live_screen(const Report& report, const std::string& note,
                                     view::LiveTable& table, os::TerminalSize size, bool colour);

}  // namespace gpushim
