// One wrapper for each entry point in NVIDIA's headers. It counts the call, hands it to its hook if
// it has one, and records a failure.
//
// To add a hook, define `CUresult hook::cuName(const Call& call, PARAMETERS...)` in a source file
// in this folder. It also serves the per-thread twin, and other versions with the same
// parameters. A hook must take null pointers and any status as calmly as the driver does.
#pragma once

#include "shim/driver/driver.h"

namespace gpushim {

// A wrapper's parameters are exactly the driver's, so whatever leads to it puts the function to
// call in here.
inline constinit thread_local void* forward_to = nullptr;

// An address that the program can keep in place of the driver's function. Each set has one for
// every entry point, which calls what `trampoline_targets` holds. WSL's driver is two libraries.
inline constexpr size_t kTrampolineSets = 2;
#pragma GCC visibility push(hidden)
extern std::array<std::array<void*, kEntryPointCount + 1>, kTrampolineSets> trampoline_targets;
#pragma GCC visibility pop
void* trampoline(size_t set, EntryPoint entry_point);
// For the commonest calls, the first set's trampoline is a whole wrapper. Null for the others.
void* direct_entry(EntryPoint entry_point);

#define GPUSHIM_WRAPPER(symbol, is_per_thread, parameters, arguments, body) \
  namespace wrapper {                                                       \
  CUresult symbol parameters;                                               \
  }
#include "shim/wrappers.inc"
#undef GPUSHIM_WRAPPER

}  // namespace gpushim
