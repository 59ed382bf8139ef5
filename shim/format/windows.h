// What differs in a trace from Windows, which has a note of kind kWindows.
//
//  - Paths are UTF-8 with forward slashes, as in C:/jobs/train.exe. Python's file names are as
//    Python has them.
//  - A module has no build id, and its load bias is its base, so offsets are relative addresses.
//  - There are no signals. A crash is an exit whose code is the exception's, all 32 bits of it.
//  - The writer locks the byte at kWindowsLockOffset, since a lock there also bars reading.
#pragma once

#include <cstdint>

namespace gpushim::format {

inline constexpr uint64_t kWindowsLockOffset = uint64_t{1} << 62;

// "PID:CREATION TIME" of `gpushim run`. No code of a process runs after a fail-fast exception, so
// each traced process gives the runner a handle, which keeps its exit code there to be read.
inline constexpr const char* kWindowsRunnerVariable = "_GPUSHIM_RUNNER";

inline constexpr uint32_t kWindowsControlC = 0xC000013A;

// An exception, as against a status that a program chose, such as 1 or -1.
constexpr bool is_windows_crash(uint32_t code) {
  constexpr uint32_t kBreakpoint = 0x80000003;
  constexpr uint32_t kCppException = 0xE06D7363;
  return (code >> 28 == 0xC && code != kWindowsControlC) || code == kBreakpoint ||
         code == kCppException;
}

}  // namespace gpushim::format
