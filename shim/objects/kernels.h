// Kernels' names, learnt when they are looked up and forgotten at unload, since handles are reused.
// A launch takes a CUfunction or a CUkernel, so one table has both.
#pragma once

#include "shim/base/handle_table.h"
#include "shim/objects/contexts.h"

namespace gpushim::objects {

// The low half is the kernel's id, and the high half tells its module or library from others.
extern HandleTable<uint64_t> kernel_handles;

format::Id find_kernel_slowly(const void* handle);

// Zero if the name is unknown.
inline format::Id find_kernel(const void* handle) {
  const uint64_t known = kernel_handles.peek(key_of(handle));
  return known != 0 ? static_cast<format::Id>(known) : find_kernel_slowly(handle);
}

// `owner` is a CUmodule or a CUlibrary.
void add_kernel(const void* handle, const void* owner, const char* name);
// cuBLASLt lists thousands that it never launches, so the name is not asked for until it is needed.
void add_enumerated(CUfunction function, CUmodule module);
void add_enumerated(CUkernel kernel, CUlibrary library);
void add_kernel_alias(CUfunction function, CUkernel kernel, const Context& context);

void add_module(CUmodule module, const Context& context);
void add_library_module(CUmodule module, CUlibrary library, const Context& context);

void forget_kernels_of(const void* owner);
void forget_kernels_in(const Context& context);

}  // namespace gpushim::objects
