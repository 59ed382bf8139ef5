#include "tools/platform/terminal.h"

#include "tools/platform/windows/win32.h"

namespace gpushim::os {

TerminalSize terminal_size() {
  CONSOLE_SCREEN_BUFFER_INFO info{};
  if (GetConsoleScreenBufferInfo(GetStdHandle(STD_OUTPUT_HANDLE), &info) == 0) return {};
  const SMALL_RECT& window = info.srWindow;
  return {static_cast<size_t>(window.Right - window.Left + 1),
          static_cast<size_t>(window.Bottom - window.Top + 1)};
}

}  // namespace gpushim::os
