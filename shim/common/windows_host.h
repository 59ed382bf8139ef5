// How a trace names the Windows that it came from. The reader compares these, and writes them too.
#pragma once

#include <windows.h>
#include <winternl.h>

#include <array>
#include <cstdint>
#include <cstdio>

extern "C" NTSTATUS NTAPI RtlGetVersion(OSVERSIONINFOW* version);

namespace gpushim::common {

using ShortText = std::array<char, 48>;

// Setting the clock moves the time of boot, and the bias by as much.
inline ShortText boot_id() {
  struct {
    int64_t boot_time;
    std::array<int64_t, 3> unused;
    int64_t boot_time_bias;
    int64_t sleep_time_bias;
  } times{};
  NtQuerySystemInformation(SystemTimeOfDayInformation, &times, sizeof times, nullptr);
  ShortText text{};
  std::snprintf(text.data(), text.size(), "%016llx", times.boot_time - times.boot_time_bias);
  return text;
}

inline ShortText windows_version() {
  OSVERSIONINFOW version{};
  version.dwOSVersionInfoSize = sizeof version;
  RtlGetVersion(&version);
  ShortText text{};
  std::snprintf(text.data(), text.size(), "%lu.%lu.%lu", version.dwMajorVersion,
                version.dwMinorVersion, version.dwBuildNumber);
  return text;
}

}  // namespace gpushim::common
