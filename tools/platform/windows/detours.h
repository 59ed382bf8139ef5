// All that the reader uses of Microsoft Detours.
#pragma once

namespace gpushim::os {

bool has_detours();

// Makes a new, suspended process load this DLL before any other.
bool inject(void* process, const char* library);

}  // namespace gpushim::os
