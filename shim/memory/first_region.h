// GPUSHIM_GROWTH=auto: TensorFlow's pool starts as one small region, and takes the rest in one
// piece when the job outgrows that. Regions never merge, so any finer growth fails jobs that fit
// without the shim: see docs/reference/memory.md.
//
// TensorFlow is left to preallocate, and its first request is turned down until it is small. So the
// size that it asks for tells whether the user has chosen one, and no variable is changed.
#pragma once

#include <cstdint>

namespace gpushim::memory {

// Call with each figure of free memory that the program is given.
void remember_free_figure(uint64_t free_bytes);

// Call on the allocating thread, whose stack is the evidence, with each region that the pool wants.
bool is_first_region_too_large(const void* pool, uint64_t bytes);

}  // namespace gpushim::memory
