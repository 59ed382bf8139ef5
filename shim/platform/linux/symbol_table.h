#pragma once

#include <link.h>

namespace gpushim::platform {

// What a loaded module itself exports under a name, or null.
//
// This reads the module's tables directly. dlsym would wait for the loader's lock, which a
// library's constructor may hold while it waits for this thread, and it would discard the error
// that the program's next dlerror is to find.
void* exported_by(const dl_phdr_info& module, const char* name);

// The version under which the module defines the name, or else asks for it. Null for none.
const char* symbol_version(const dl_phdr_info& module, const char* name);

bool is_linked_to(const dl_phdr_info& module, const char* file);

}  // namespace gpushim::platform
