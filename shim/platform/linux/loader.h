// The dynamic loader, as the shim itself uses it.
#pragma once

#include <dlfcn.h>

#include "shim/base/atomic.h"

// Gives a function the visibility that lets it stand in for another library's.
#define GPUSHIM_EXPORT extern "C" [[gnu::visibility("default")]]

namespace gpushim::platform {

// glibc's own dlsym. It leaves no error for the program's dlerror to find.
void* find_symbol(void* handle, const char* name);
// The same, in a library if it is already loaded.
void* find_symbol_in(const char* library, const char* name);

// Every copy of the shim exports this: see look_behind_shim.
inline constexpr const char* kMarkOfShim = "gpushim_look_behind";
// dlsym(RTLD_NEXT), but past any second copy of the shim. It leaves the loader's error.
void* look_behind_shim(const char* name);
// The same, leaving none.
void* find_next_symbol(const char* name);

// What the program would have called if the shim did not export this name.
template <typename Function>
Function* next_function(Function*& cache, const char* name) {
  if (load_relaxed(cache) == nullptr) {
    store_relaxed(cache, reinterpret_cast<Function*>(find_next_symbol(name)));
  }
  return load_relaxed(cache);
}

// Null if the address is in no module. The main program's is empty.
const char* module_name(const void* address);
bool is_in_driver(const void* address);
// Whether the module that holds the address comes before the shim in the search order.
bool precedes_shim(const void* address);

// The definitions of a name in all the loaded modules but the shim's copies, found without the
// loader: see symbol_table.h.
struct Definitions {
  unsigned count;
  // The rest is about the first.
  void* address;
  // It was loaded with the program, so every caller can see it and it is never unloaded.
  bool is_permanent;
};
Definitions find_definitions(const char* name);
// Call as the shim loads.
void note_permanent_modules();

// Call when a library has been unloaded.
void forget_driver_module();

// How many times the loader has unloaded something.
unsigned long long unload_count();

}  // namespace gpushim::platform
