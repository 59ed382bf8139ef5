// Commands for Windows' cmd.exe, which reads neither single quotes nor NAME=value before a command.
#pragma once

#include <string>
#include <string_view>

namespace gpushim {

// One word that Microsoft's C runtime reads back from a command line as these bytes.
std::string runtime_word(std::string_view bytes);

// The same, printable, for a line that cmd.exe reads first.
std::string cmd_word(std::string_view bytes);

}  // namespace gpushim
