// GPUSHIM_GROWTH=on and strict: makes the pools of TensorFlow and XLA grow, whatever the job chose.
//
// The shim steps in as a framework reads its settings, and leaves the environment alone. A variable
// would reach descendants, which could not tell it from the user's own.
#pragma once

#include <string_view>

#include "shim/memory/blocks.h"

namespace gpushim::memory {

inline constexpr const char* kTensorFlowGrowthVariable = "TF_FORCE_GPU_ALLOW_GROWTH";

bool is_growth_enforced();

// What TensorFlow is to read from its variable, given the real value. Null stands for unset.
const char* impose_on_tensorflow(const char* chosen);

// Call once the options of an XLA client have been seen, and perhaps changed.
void note_xla_client(bool was_made_to_grow);

// Tells the report that the owner's pool is in regions because of the shim.
void note_grown_pool(std::string_view owner);

// Call with each new block. Marks its site if it is a pool that was taken up front all the same.
void note_pool_block(const Block& block, Pool pool);

}  // namespace gpushim::memory
