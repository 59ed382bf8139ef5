// The way in: NVIDIA's functions are patched as their DLLs arrive, however a program then finds
// them.
#pragma once

#include "shim/platform/windows/image.h"

namespace gpushim::platform {

// The loader is on the stack for both, so they must not call it.
void hook_library(Image library, std::string_view path);
void forget_hooks(Image library);

// The driver's base, if the address is one of those that call its functions as they were.
void* driver_of_trampoline(const void* address);

}  // namespace gpushim::platform
