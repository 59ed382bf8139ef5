// The driver's stream-ordered pools: where each lies, and what it keeps for later.
#pragma once

#include "shim/driver/driver.h"
#include "shim/memory/devices.h"

namespace gpushim::memory {

// The account that memory at a location goes on. Null if the location names no device and no host.
Device* device_at(const CUmemLocation& location);

void add_pool(CUmemoryPool pool, Device* device);
void forget_pool(CUmemoryPool pool);
// Null if the pool's creation went unseen.
Device* device_of(CUmemoryPool pool);

// What the pool can give without growing. Null stands for the device's current pool.
uint64_t cached_in_pool(const Device& device, CUmemoryPool pool);
// What all the device's pools and graphs keep beyond the live allocations.
uint64_t cached_on_device(const Device& device);

}  // namespace gpushim::memory
