// Driver functions that have no wrapper, such as OpenGL's and those newer than the headers. The
// runtime looks up dozens that it never calls, so only a call is worth a warning.
//
// Their parameters are unknown, so none of our compiled code may run on the way to them. Instead
// the lookup leaves a note in the trace, and a few instructions in shim/platform/unwrapped_jumps.S
// change that note's kind and jump on.
#pragma once

#define GPUSHIM_UNWRAPPED_COUNT 256
#define GPUSHIM_UNWRAPPED_STRIDE 16
#define GPUSHIM_UNWRAPPED_CALL 26

#ifndef __ASSEMBLER__
namespace gpushim {

// What to hand out in place of the function: the address itself, if no trampoline is left.
void* watch_unwrapped(const char* name, void* address);

// Call when a library has been unloaded.
void forget_unloaded_unwrapped();

}  // namespace gpushim
#endif
