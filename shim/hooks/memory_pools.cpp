// Stream-ordered memory. It is accounted for from the call that allocates it to the call that frees
// it, whenever the stream reaches them.
#include "shim/hooks.h"
#include "shim/hooks/allocation.h"
#include "shim/hooks/capture.h"
#include "shim/memory/pools.h"

namespace gpushim {
namespace {

template <typename... Arguments>
CUresult allocate_in_order(const Call& call, CUmemoryPool pool, CUstream handle,
                           CUdeviceptr* address, size_t bytes, Arguments... arguments) {
  const objects::Stream& stream = call.stream(handle);
  // A capture makes a node of it, and the graph takes the memory at each launch.
  if (capture_of(stream)) return call.forward_on(handle, address, bytes, arguments...);

  memory::Device* device = memory::device_of(pool);
  if (device == nullptr) device = memory::find_gpu(stream.context->device);
  if (device == nullptr) device = current_gpu(call);
  Allocation allocation(
      call, {format::MemoryKind::kStreamOrdered, device, bytes, address != nullptr, &stream, pool});
  if (!allocation.attempt(address, bytes, arguments...)) return allocation.fail();
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an attempt with a null pointer fails.
  return allocation.finish(*address);
}

CUresult found_at(CUresult result, const CUmemoryPool* pool, const CUmemLocation* location) {
  if (result == CUDA_SUCCESS && pool != nullptr && location != nullptr) {
    memory::add_pool(*pool, memory::device_at(*location));
  }
  return result;
}

CUresult found_on(CUresult result, const CUmemoryPool* pool, CUdevice device) {
  const CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  return found_at(result, pool, &location);
}

}  // namespace

CUresult hook::cuMemAllocAsync(const Call& call, CUdeviceptr* address, size_t bytes,
                               CUstream stream) {
  return allocate_in_order(call, nullptr, stream, address, bytes, stream);
}

CUresult hook::cuMemAllocFromPoolAsync(const Call& call, CUdeviceptr* address, size_t bytes,
                                       CUmemoryPool pool, CUstream stream) {
  return allocate_in_order(call, pool, stream, address, bytes, pool, stream);
}

CUresult hook::cuMemFreeAsync(const Call& call, CUdeviceptr address, CUstream handle) {
  const objects::Stream& stream = call.stream(handle);
  if (capture_of(stream)) return call.forward_on(handle, address, handle);
  return free_block(call, memory::Space::kPointers, &stream, address, handle);
}

CUresult hook::cuMemPoolCreate(const Call& call, CUmemoryPool* pool,
                               const CUmemPoolProps* properties) {
  return found_at(call.forward(pool, properties), pool,
                  properties != nullptr ? &properties->location : nullptr);
}

CUresult hook::cuDeviceGetDefaultMemPool(const Call& call, CUmemoryPool* pool, CUdevice device) {
  return found_on(call.forward(pool, device), pool, device);
}

CUresult hook::cuDeviceGetMemPool(const Call& call, CUmemoryPool* pool, CUdevice device) {
  return found_on(call.forward(pool, device), pool, device);
}

CUresult hook::cuMemGetDefaultMemPool(const Call& call, CUmemoryPool* pool, CUmemLocation* location,
                                      CUmemAllocationType type) {
  return found_at(call.forward(pool, location, type), pool, location);
}

CUresult hook::cuMemGetMemPool(const Call& call, CUmemoryPool* pool, CUmemLocation* location,
                               CUmemAllocationType type) {
  return found_at(call.forward(pool, location, type), pool, location);
}

// Forgotten first, since the driver may give the handle to another thread at once.
CUresult hook::cuMemPoolDestroy(const Call& call, CUmemoryPool pool) {
  memory::Device* device = memory::device_of(pool);
  memory::forget_pool(pool);
  const CUresult result = call.forward(pool);
  if (result != CUDA_SUCCESS && device != nullptr) memory::add_pool(pool, device);
  return result;
}

}  // namespace gpushim
