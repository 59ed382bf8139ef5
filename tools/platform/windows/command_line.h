#pragma once

#include <string>
#include <vector>

namespace gpushim::os {

// Windows gives a program one line, and not all split it alike. So if these are the last words of
// this process's own line, the result is that part of it as it was typed.
std::wstring command_line(const std::vector<std::string>& words);

}  // namespace gpushim::os
