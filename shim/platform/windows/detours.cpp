#include "shim/platform/windows/detours.h"

#include <windows.h>

// It comes last, since under GCC it defines away __try, which the C++ library uses.
#if __has_include(<detours.h>)
#include <detours.h>

namespace gpushim::platform {

bool finish_injection() { return DetourRestoreAfterWith() != 0; }

bool attach(std::span<const Detour> detours) {
  DetourSetIgnoreTooSmall(TRUE);
  if (DetourTransactionBegin() != NO_ERROR) return false;
  for (const Detour& detour : detours) DetourAttach(detour.function, detour.replacement);
  return DetourTransactionCommit() == NO_ERROR;
}

bool inject(void* process, const char* library) {
  return DetourUpdateProcessWithDll(process, &library, 1) != 0;
}

}  // namespace gpushim::platform
#else
namespace gpushim::platform {

bool finish_injection() { return false; }
bool attach(std::span<const Detour> /*detours*/) { return false; }
bool inject(void* /*process*/, const char* /*library*/) { return false; }

}  // namespace gpushim::platform
#endif
