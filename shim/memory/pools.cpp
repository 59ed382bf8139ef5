#include "shim/memory/pools.h"

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/memory/budget.h"

namespace gpushim::memory {
namespace {

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Device*> pools;

// Null if the driver or the device has no pools.
CUmemoryPool current_pool(const Device& device) {
  int has_pools = 0;
  CUmemoryPool pool = nullptr;
  if (!driver::has(EntryPoint::cuDeviceGetMemPool)) return nullptr;
  GPUSHIM_DRIVER(cuDeviceGetAttribute)
  (&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device.ordinal);
  if (has_pools != 0) GPUSHIM_DRIVER(cuDeviceGetMemPool)(&pool, device.ordinal);
  return pool;
}

uint64_t attribute_of(CUmemoryPool pool, CUmemPool_attribute attribute) {
  cuuint64_t bytes = 0;
  GPUSHIM_DRIVER(cuMemPoolGetAttribute)(pool, attribute, &bytes);
  return bytes;
}

uint64_t cache_of(CUmemoryPool pool) {
  if (pool == nullptr) return 0;
  return saturating_sub(attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
                        attribute_of(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
}

}  // namespace

Device* device_at(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return find_gpu(location.id);
  return location.type != CU_MEM_LOCATION_TYPE_INVALID ? pinned_host() : nullptr;
}

void add_pool(CUmemoryPool pool, Device* device) {
  const Guard guard(lock);
  pools.set(key_of(pool), device);
}

void forget_pool(CUmemoryPool pool) {
  const Guard guard(lock);
  pools.take(key_of(pool));
}

Device* device_of(CUmemoryPool pool) {
  const Guard guard(lock);
  return pools.get(key_of(pool));
}

uint64_t cached_in_pool(const Device& device, CUmemoryPool pool) {
  const driver::RelaxedCapture relaxed;
  return cache_of(pool != nullptr ? pool : current_pool(device));
}

uint64_t cached_on_device(const Device& device) {
  const driver::RelaxedCapture relaxed;
  CUmemoryPool current = current_pool(device);
  if (current == nullptr) return 0;
  cuuint64_t bytes = 0;
  GPUSHIM_DRIVER(cuDeviceGetGraphMemAttribute)
  (device.ordinal, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
  bytes += cache_of(current);

  // The calls above have looked the functions up. The lock keeps each pool from being destroyed.
  const Guard guard(lock);
  pools.for_each([&](uint64_t key, const Device* its_device) {
    if (its_device == &device && key != key_of(current)) {
      bytes += cache_of(reinterpret_cast<CUmemoryPool>(key));
    }
  });
  return bytes;
}

}  // namespace gpushim::memory
