#pragma once

#include <span>

#include "shim/platform/windows/detours.h"

namespace gpushim::platform {

// Whether the shim came before any code of the program's. Only then does it patch functions, since
// later another thread might be running them.
bool was_injected();

// Each patches the few of Windows' functions that its file is about.
void hook_exits();
void hook_process_creation();
void hook_library_loads();

// Patches the function of that name in kernelbase.dll or ntdll.dll, which kernel32.dll's lead to.
void hook_system_function(const char* name, void** original, void* replacement);

template <typename Function>
void hook_system_function(const char* name, Function*& original, Function* replacement) {
  hook_system_function(name, reinterpret_cast<void**>(&original),
                       reinterpret_cast<void*>(replacement));
}

// For a process that is ending while its exit was not hooked.
void note_unseen_exit();

// Once the settings have been read. It also undoes what an ancestor's shim did.
void apply_growth_setting();

}  // namespace gpushim::platform
