#include "tools/platform/windows/win32.h"

#include <array>

namespace gpushim::os {

std::wstring to_wide(std::string_view text) {
  const auto size = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  const auto size = static_cast<int>(text.size());
  std::string narrow(3 * text.size(), '\0');
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, narrow.data(), 3 * size, nullptr,
                                    nullptr));
  return narrow;
}

std::string error_text(DWORD error) {
  std::array<wchar_t, 512> buffer{};
  FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, error, 0,
                 buffer.data(), buffer.size(), nullptr);
  std::string text = to_utf8(buffer.data());
  text.erase(text.find_last_not_of(". \r\n") + 1);
  return text.empty() ? "error " + std::to_string(error) : text;
}

uint64_t as_number(FILETIME time) {
  return uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime;
}

uint64_t to_unix_nanoseconds(uint64_t file_time) {
  constexpr uint64_t kUnixEpoch = 116'444'736'000'000'000;
  return (file_time - kUnixEpoch) * 100;
}

}  // namespace gpushim::os
