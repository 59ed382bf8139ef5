#pragma once

#include "shim/objects/thread.h"

namespace gpushim {

// Records a call's error, with what its hook left in `thread.subject`.
void record_failure(Thread& thread, EntryPoint entry_point, CUresult code);

// The same for a fault that the shim's own wait met, after a call that succeeded.
void record_fault_met_by_shim(Thread& thread, EntryPoint entry_point, CUresult code);

// Call once cuInit has succeeded. From then on, an unknown error is taken to break its context.
void note_driver_initialised();
bool breaks_context(CUresult code);

}  // namespace gpushim
