// The process's DLLs, as they come and go.
#pragma once

#include "shim/platform/windows/image.h"

namespace gpushim::platform {

Image own_image();

// Whether the loader has run the DLL's entry point.
bool has_started(HMODULE module);

// Takes note of the DLLs that are loaded, and of every one that comes or goes from now on.
void watch_modules();

}  // namespace gpushim::platform
