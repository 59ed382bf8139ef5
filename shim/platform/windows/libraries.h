// The list of NVIDIA's DLLs in the process. It is kept as they arrive, since the evidence is
// gathered under a lock, where the loader cannot be asked.
#pragma once

#include "shim/platform/windows/image.h"

namespace gpushim::platform {

// The loader calls these for every DLL, on one thread at a time.
void add_library(Image library, std::string_view path);
void remove_library(Image library);

}  // namespace gpushim::platform
