// Windows' own header, and the conversions that every call to it needs.
#pragma once

#include <windows.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace gpushim::os {

std::wstring to_wide(std::string_view text);
std::string to_utf8(std::wstring_view text);
// Windows' own words for it.
std::string error_text(DWORD error = GetLastError());

uint64_t as_number(FILETIME time);
uint64_t to_unix_nanoseconds(uint64_t file_time);

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;
inline Handle own(HANDLE handle) { return {handle, CloseHandle}; }

}  // namespace gpushim::os
