#pragma once

#include "shim/format/errors.h"
#include "shim/objects/thread.h"

namespace gpushim {

// Records a call's error, with what its hook left in `thread.subject`.
void record_failure(Thread& thread, EntryPoint entry_point, CUresult code);

// The same for a fault that the shim's own wait met, after a call that succeeded.
void record_fault_met_by_shim(Thread& thread, EntryPoint entry_point, CUresult code);

// Call once cuInit has succeeded.
void note_driver_initialised();
// Call when a context has been made. If every broken one has gone, the next fault is no echo.
void expect_new_faults();

// An unknown error does so only if the context then gives it again.
inline bool may_break_context(CUresult code) {
  return format::is_sticky(code) || code == CUDA_ERROR_UNKNOWN;
}

}  // namespace gpushim
