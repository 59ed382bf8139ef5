// Commands for Windows' cmd.exe, which reads neither single quotes nor NAME=value before a command.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpushim {

// One word that Microsoft's C runtime reads back from a command line as these bytes.
std::string runtime_word(std::string_view bytes);

// The same, printable, for a line that cmd.exe reads first.
std::string cmd_word(std::string_view bytes);

// `prefix` is as for a POSIX shell, and may start with assignments or with `env -u NAME`.
std::string cmd_command(std::string_view prefix, const std::vector<std::string>& words);

}  // namespace gpushim
