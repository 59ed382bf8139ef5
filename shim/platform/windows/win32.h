// Windows' own header, and the conversions that every call to it needs.
#pragma once

#include <windows.h>
#include <winternl.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace gpushim::platform {

// The program has a C runtime of its own, so its errno is out of the shim's reach. This is not.
class KeepLastError {
 public:
  KeepLastError() = default;
  KeepLastError(const KeepLastError&) = delete;
  KeepLastError& operator=(const KeepLastError&) = delete;
  ~KeepLastError() { SetLastError(error_); }

 private:
  DWORD error_ = GetLastError();
};

using WidePath = std::array<wchar_t, 2048>;

// Each result lies in `buffer` and ends with a zero. It is empty if the text does not fit.
inline std::span<char> to_utf8(std::wstring_view text, std::span<char> buffer) {
  const int size =
      WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), buffer.data(),
                          static_cast<int>(buffer.size() - 1), nullptr, nullptr);
  const size_t used = static_cast<size_t>(size) < buffer.size() ? size : 0;
  buffer[used] = '\0';
  return buffer.first(used);
}

inline wchar_t* to_wide(std::string_view text, std::span<wchar_t> buffer) {
  const int size = MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                       buffer.data(), static_cast<int>(buffer.size() - 1));
  buffer[static_cast<size_t>(size) < buffer.size() ? size : 0] = L'\0';
  return buffer.data();
}

// As shim/format/windows.h has paths.
inline std::string_view to_trace_path(std::wstring_view path, std::span<char> buffer) {
  if (path.starts_with(LR"(\\?\)") && path.size() > 5 && path[5] == L':') path.remove_prefix(4);
  const std::span<char> letters = to_utf8(path, buffer);
  std::ranges::replace(letters, '\\', '/');
  return {letters.data(), letters.size()};
}

inline std::wstring_view view_of(const UNICODE_STRING& text) {
  return {text.Buffer, text.Length / sizeof(wchar_t)};
}

inline uint64_t as_number(FILETIME time) {
  return uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime;
}

inline uint64_t to_unix_nanoseconds(FILETIME time) {
  constexpr uint64_t kUnixEpoch = 116'444'736'000'000'000;
  return (as_number(time) - kUnixEpoch) * 100;
}

// Windows' own words for an error, in English where it has them. They lie in `buffer`.
const char* describe_error(DWORD error, std::span<char> buffer);

}  // namespace gpushim::platform
