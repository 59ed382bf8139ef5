// Gives a program a wrapper in place of a function that it has looked up.
#pragma once

#include "shim/driver/driver.h"

namespace gpushim {

// A third library with this entry point gets only a trampoline of unwrapped.h.
void* substitute(EntryPoint entry_point, void* address);

// Call when a library has been unloaded.
void forget_unloaded_targets();

}  // namespace gpushim
