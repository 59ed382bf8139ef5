// All that the shim uses of Microsoft Detours. In a build without it, each of these fails.
#pragma once

#include <span>

namespace gpushim::platform {

// Undoes what injecting the shim changed in the program's headers. Returns whether it was injected.
bool finish_injection();

struct Detour {
  // Holds the function's address, and afterwards one that calls it as it was.
  void** function;
  void* replacement;
};
// Leaves alone a function that is too short to patch. No other thread may be running any of them.
bool attach(std::span<const Detour> detours);

// Makes a new, suspended process load this DLL before any other.
bool inject(void* process, const char* library);

}  // namespace gpushim::platform
