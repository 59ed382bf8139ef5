#include "tools/platform/host.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "shim/common/windows_host.h"
#include "tools/platform/windows/win32.h"

// The C runtime must not expand a * in the arguments of the command that is to be run.
int _dowildcard = 0;

namespace gpushim::os {
namespace {

// Output is the same bytes as on Linux. The console is shared with the command that is run, so it
// is changed only once the reader is about to write to it.
[[gnu::constructor]] void write_bytes_as_they_are() {
  for (std::FILE* stream : {stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
}

}  // namespace

Instant now() {
  constexpr uint64_t kSecond = 1'000'000'000;
  LARGE_INTEGER ticks;
  LARGE_INTEGER rate;
  FILETIME time;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  GetSystemTimePreciseAsFileTime(&time);
  const auto [seconds, rest] = std::lldiv(ticks.QuadPart, rate.QuadPart);
  return {common::boot_id().data(), seconds * kSecond + rest * kSecond / rate.QuadPart,
          to_unix_nanoseconds(as_number(time))};
}

uint32_t own_pid() { return GetCurrentProcessId(); }

std::string own_executable() {
  std::wstring path(UNICODE_STRING_MAX_CHARS, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), path.size()));
  return to_utf8(path);
}

std::string windows_version() { return common::windows_version().data(); }

bool prepare_terminal(std::FILE* stream) {
  auto* const console = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  DWORD mode = 0;
  if (GetConsoleMode(console, &mode) == 0) return false;
  static const UINT earlier_page = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  std::atexit([] {
    std::fflush(nullptr);
    SetConsoleOutputCP(earlier_page);
  });
  return SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

std::vector<std::string> variable_names() {
  std::vector<std::string> names;
  for (char** entry = _environ; *entry != nullptr; ++entry) {
    // Names are the same in any case here.
    _strupr(names.emplace_back(*entry, std::strcspn(*entry, "=")).data());
  }
  return names;
}

void set_variable(const std::string& name, const std::string& value) {
  _putenv_s(name.c_str(), value.c_str());
}

}  // namespace gpushim::os
