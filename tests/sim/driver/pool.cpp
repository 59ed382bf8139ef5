// The accounting changes when the call is made, not when the stream reaches it. A pool keeps freed
// bytes up to its release threshold. No context owns this memory, so it survives them.
#include "tests/sim/driver/pool.h"

#include <algorithm>

#include "tests/sim/driver/operation.h"

namespace cudasim {

struct GraphAllocation {
  CUdeviceptr address = 0;
  std::shared_ptr<GraphAllocation> while_committed;
  ~GraphAllocation();
};

namespace {

struct Pool {
  CUdevice device = 0;
  size_t max_size = 0;
  bool destroyed = false;
  size_t used = 0;
  Charge cache;
  uint64_t release_threshold = 0;
  uint64_t used_high = 0;
  uint64_t reserved_high = 0;
  int reuse_policies[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = {1, 1, 1, 1};
  std::map<CUdevice, CUmemAccess_flags> access;

  size_t reserved() const { return used + cache.bytes(); }
  void set_cache(size_t bytes) {
    cache = {};
    cache = charge_overhead(device, bytes);
  }
  void trim_to(size_t kept) { set_cache(std::min(cache.bytes(), kept > used ? kept - used : 0)); }
};

auto& pools = *new Handles<CUmemoryPool, Pool>("no such pool", CUDA_ERROR_INVALID_VALUE);
auto& graph_allocations = *new std::map<CUdeviceptr, std::weak_ptr<GraphAllocation>>;

CUmemoryPool add_pool(CUdevice ordinal, size_t max_size) {
  device(ordinal);
  auto pool = std::make_shared<Pool>();
  pool->device = ordinal;
  pool->max_size = max_size;
  pool->access[ordinal] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return pools.add(std::move(pool));
}

Pool& live_pool(CUmemoryPool handle) {
  require(!pools[handle].destroyed, "the pool has been destroyed");
  return pools[handle];
}

CUmemoryPool default_pool(CUdevice ordinal) {
  CUmemoryPool& pool = device(ordinal).default_pool;
  if (!pool) pool = add_pool(ordinal, 0);
  return pool;
}

CUmemoryPool current_pool(CUdevice ordinal) {
  CUmemoryPool chosen = device(ordinal).current_pool;
  return chosen ? chosen : default_pool(ordinal);
}

CUdeviceptr allocate_from(CUmemoryPool handle, size_t size) {
  Pool& pool = live_pool(handle);
  const size_t reused = std::min(size, pool.cache.bytes());
  require(size - reused <= device(pool.device).free_bytes() &&
              (pool.max_size == 0 || pool.used + size <= pool.max_size),
          "the pool cannot grow", CUDA_ERROR_OUT_OF_MEMORY);
  pool.set_cache(pool.cache.bytes() - reused);
  Block& block = add_block(Block::kPooled, size, pool.device, charge_allocation(pool.device, size));
  block.pool = handle;
  pool.used += size;
  pool.used_high = std::max<uint64_t>(pool.used_high, pool.used);
  pool.reserved_high = std::max<uint64_t>(pool.reserved_high, pool.reserved());
  return block.address;
}

void return_to(CUmemoryPool handle, size_t size) {
  Pool& pool = pools[handle];
  pool.used -= size;
  pool.set_cache(pool.cache.bytes() + size);
  pool.trim_to(pool.destroyed ? 0 : pool.release_threshold);
  if (pool.destroyed && pool.used == 0) pools.remove(handle);
}

// Null stands for the current pool of the stream's device.
CUresult allocate_in_order(CUdeviceptr* result, size_t size, CUmemoryPool pool, CUstream handle) {
  deref(result) = 0;
  const auto stream = stream_for_work(handle);
  if (!pool) pool = current_pool(stream->context->device);
  if (size == 0) return CUDA_SUCCESS;
  if (!stream->capture) return answer(result, allocate_from(pool, size));
  CUgraphNodeParams params = node_params(CU_GRAPH_NODE_TYPE_MEM_ALLOC);
  params.alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  params.alloc.poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, live_pool(pool).device};
  params.alloc.bytesize = size;
  const Operation operation = make_operation(params);
  submit(*stream, operation);
  return answer(result, operation.params.alloc.dptr);
}

}  // namespace

GraphAllocation::~GraphAllocation() {
  graph_allocations.erase(address);
  blocks.erase(address);
}

void free_device_block(CUdeviceptr address) {
  const auto found = blocks.find(address);
  require(found != blocks.end(), "not the start of an allocation");
  const Block& block = found->second;
  if (block.kind == Block::kGraph) {
    require(block.charge.bytes() > 0, "the graph has not allocated this memory");
    return release_graph_allocation(*find_graph_allocation(address));
  }
  require(block.kind == Block::kDevice || block.kind == Block::kManaged || block.pool,
          "this kind of memory is freed by another call");
  CUmemoryPool pool = block.pool;
  const size_t size = block.size;
  blocks.erase(found);
  if (pool) return_to(pool, size);
}

std::shared_ptr<GraphAllocation> plan_graph_allocation(CUDA_MEM_ALLOC_NODE_PARAMS_v2& params) {
  device(params.poolProps.location.id);
  require(params.bytesize > 0, "the size is zero");
  auto allocation = std::make_shared<GraphAllocation>();
  params.dptr = add_block(Block::kGraph, params.bytesize, params.poolProps.location.id).address;
  allocation->address = params.dptr;
  graph_allocations[params.dptr] = allocation;
  return allocation;
}

std::shared_ptr<GraphAllocation> find_graph_allocation(CUdeviceptr address) {
  const auto found = graph_allocations.find(address);
  return found == graph_allocations.end() ? nullptr : found->second.lock();
}

bool is_committed(const GraphAllocation& allocation) {
  return allocation.while_committed != nullptr;
}

void commit_graph_allocation(const std::shared_ptr<GraphAllocation>& allocation) {
  if (is_committed(*allocation)) return;
  Block& block = blocks.at(allocation->address);
  block.charge = charge_overhead(block.device, block.size);
  allocation->while_committed = allocation;
}

void release_graph_allocation(GraphAllocation& allocation) {
  blocks.at(allocation.address).charge = {};
  allocation.while_committed.reset();
}

namespace api {

CUresult cuMemAllocAsync(CUdeviceptr* result, size_t size, CUstream stream) {
  return allocate_in_order(result, size, nullptr, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* result, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
  live_pool(pool);
  return allocate_in_order(result, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  const auto stream = stream_for_work(handle);
  if (!address) return CUDA_SUCCESS;
  if (stream->capture) {
    CUgraphNodeParams params = node_params(CU_GRAPH_NODE_TYPE_MEM_FREE);
    params.free.dptr = address;
    submit(*stream, make_operation(params));
  } else {
    free_device_block(address);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* result, const CUmemPoolProps* properties) {
  deref(result);
  require(deref(properties).allocType == CU_MEM_ALLOCATION_TYPE_PINNED, "unknown allocation type");
  require(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
          "the simulator has pools on devices only", CUDA_ERROR_NOT_SUPPORTED);
  return answer(result, add_pool(properties->location.id, properties->maxSize));
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  Pool& pool = live_pool(handle);
  Device& gpu = device(pool.device);
  require(handle != gpu.default_pool, "a default pool cannot be destroyed");
  if (gpu.current_pool == handle) gpu.current_pool = nullptr;
  pool.destroyed = true;
  return_to(handle, 0);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* result, CUdevice ordinal) {
  return answer(result, default_pool(ordinal));
}

CUresult cuDeviceGetMemPool(CUmemoryPool* result, CUdevice ordinal) {
  return answer(result, current_pool(ordinal));
}

CUresult cuDeviceSetMemPool(CUdevice ordinal, CUmemoryPool handle) {
  require(live_pool(handle).device == ordinal, "the pool is of another device");
  device(ordinal).current_pool = handle;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t kept) {
  live_pool(handle).trim_to(kept);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  const Pool& pool = live_pool(handle);
  auto* bytes = static_cast<cuuint64_t*>(value);
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return answer(bytes, pool.release_threshold);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      return answer(bytes, pool.reserved());
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return answer(bytes, pool.reserved_high);
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return answer(bytes, pool.used);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return answer(bytes, pool.used_high);
    default:
      require(attribute < std::size(pool.reuse_policies), "no such attribute");
      return answer(static_cast<int*>(value), pool.reuse_policies[attribute]);
  }
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  Pool& pool = live_pool(handle);
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return answer(&pool.release_threshold, deref(static_cast<cuuint64_t*>(value)));
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return answer(&pool.reserved_high, pool.reserved());
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return answer(&pool.used_high, pool.used);
    default:
      require(attribute < std::size(pool.reuse_policies), "the attribute cannot be set");
      return answer(&pool.reuse_policies[attribute], deref(static_cast<int*>(value)));
  }
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* grants, size_t count) {
  Pool& pool = live_pool(handle);
  for (size_t i = 0; i < count; ++i) pool.access[(&deref(grants))[i].location.id] = grants[i].flags;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool handle, CUmemLocation* from) {
  return answer(flags, live_pool(handle).access[deref(from).id]);
}

}  // namespace api
}  // namespace cudasim
