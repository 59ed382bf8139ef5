// The trace's account of who holds a device's memory. The caller provides the lock.
#pragma once

#include "shim/format/memory.h"

namespace gpushim::trace {

// Call before `set_live_bytes`, so that a new peak finds the holders as they then are.
void add_block(format::Holding& holding, const format::DeviceRecord& device, uint64_t bytes);
void remove_block(format::Holding& holding, const format::DeviceRecord& device, uint64_t bytes);

void set_live_bytes(format::DeviceRecord& device, uint64_t bytes, format::Time time);
void add_sample(format::MemorySeriesRecord& series, const format::MemorySample& sample);

}  // namespace gpushim::trace
