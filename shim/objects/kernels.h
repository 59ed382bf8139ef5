// Kernels' names, learnt when they are looked up and forgotten at unload, since handles are reused.
// A launch takes a CUfunction or a CUkernel, so one table has both.
#pragma once

#include "shim/objects/contexts.h"
#include "shim/trace/heap.h"

namespace gpushim::objects {

// Zero if the name is unknown. It enters the trace only now, since most are never launched.
trace::Ref find_kernel(const void* handle, trace::Pins& pins);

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
