#pragma once

#include "shim/format/errors.h"

namespace gpushim::trace {

bool has_error(format::Id entry_point, int32_t code);

// Keeps the failure as the first or the last of its call and code.
void add_error(format::Id entry_point, int32_t code, const format::Failure& failure);

// Completes the latest failure of that call and code, if it is still the one made at `failed`.
void add_next_allocation(format::Id entry_point, int32_t code, format::Time failed, uint64_t bytes,
                         format::Stacks stacks);

// True for exactly one caller, who must then call `add_fault`, until the fault is released.
bool claim_fault();
bool has_fault();
void release_fault();
// Returns the failure as the trace has it.
format::Failure& add_fault(format::Id entry_point, int32_t code, const format::Failure& failure);

uint64_t calls_so_far(format::Id entry_point);

}  // namespace gpushim::trace
