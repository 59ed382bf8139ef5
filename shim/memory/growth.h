// Keeps growth on when a script switches it off, and tells of a pool that takes the GPU anyway.
#pragma once

#include "shim/memory/blocks.h"

namespace gpushim::memory {

// Call when the program sizes up a device, with the stack of that call. TensorFlow reads its
// variable after that, when it builds its allocator. JAX reads its own in Python, too early.
void insist_on_growth(format::Id native_stack);

// Marks the block's site if the block is a pool that was taken up front.
void note_if_grab(const Block& block, Pool pool);

}  // namespace gpushim::memory
