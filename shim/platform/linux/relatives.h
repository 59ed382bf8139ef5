// The other processes of the job, and their traces. Programs signal and wait inside signal
// handlers, so all this is safe in one. None of it is a cancellation point, and errno is the
// caller's to keep.
#pragma once

#include "shim/format/process.h"

namespace gpushim::platform {

// False for one that has ended, collected or not.
bool is_alive(uint32_t pid);

// `target` is as `kill` takes it.
void tell_traces_of_signal(int32_t target, int32_t signal);

// Fills in a child's ending, unless its trace has one.
void tell_trace_of_ending(uint32_t child, format::Ending ending, int32_t code);

}  // namespace gpushim::platform
