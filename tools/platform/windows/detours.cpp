#include "tools/platform/windows/detours.h"

#include <windows.h>

// It comes last, since under GCC it defines away __try, which the C++ library uses.
#if __has_include(<detours.h>)
#include <detours.h>

bool gpushim::os::has_detours() { return true; }

bool gpushim::os::inject(void* process, const char* library) {
  return DetourUpdateProcessWithDll(process, &library, 1) != 0;
}
#else
bool gpushim::os::has_detours() { return false; }
bool gpushim::os::inject(void* /*process*/, const char* /*library*/) { return false; }
#endif
