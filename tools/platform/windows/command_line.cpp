#include "tools/platform/windows/command_line.h"

#include "tools/base/cmd.h"
#include "tools/platform/windows/win32.h"

// After windows.h, which it needs.
#include <shellapi.h>

namespace gpushim::os {
namespace {

std::vector<std::string> split(const std::wstring& line) {
  int count = 0;
  wchar_t** words = CommandLineToArgvW((L"program " + line).c_str(), &count);
  std::vector<std::string> result;
  for (int index = 1; index < count; ++index) result.push_back(to_utf8(words[index]));
  LocalFree(static_cast<void*>(words));
  return result;
}

}  // namespace

std::wstring command_line(const std::vector<std::string>& words) {
  const std::wstring own = GetCommandLineW();
  for (size_t gap = own.find_first_of(L" \t"); gap != own.npos;
       gap = own.find_first_of(L" \t", gap)) {
    gap = std::min(own.find_first_not_of(L" \t", gap), own.size());
    if (split(own.substr(gap)) == words) return own.substr(gap);
  }
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + runtime_word(word);
  return to_wide(line);
}

}  // namespace gpushim::os
