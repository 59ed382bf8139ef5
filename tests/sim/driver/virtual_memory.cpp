// Reserved addresses, physical memory and the mappings between them. None needs a context.
// Bytes stay with the address: two mappings of one handle do not share their contents.
#include <algorithm>
#include <bit>
#include <span>

#include "tests/sim/driver/memory.h"

namespace cudasim {

// Its handle and each mapping share ownership, so it stays accounted for until all are gone.
struct PhysicalMemory {
  CUmemAllocationProp properties;
  Charge charge;
  CUmemGenericAllocationHandle handle = 0;
  int references = 1;
  int mappings = 0;
};

namespace {

constexpr size_t kGranularity = 2 << 20;

struct Reservation {
  std::shared_ptr<Pages> pages;
  std::shared_ptr<Pages> host_view;  // For mappings of host memory, which the host reads directly.
  Charge charge;
};

auto& reservations = *new std::map<CUdeviceptr, Reservation>;
auto& physical_memory = *new Handles<CUmemGenericAllocationHandle, PhysicalMemory>(
    "no such allocation handle", CUDA_ERROR_INVALID_VALUE);

void require_granular(size_t size) {
  require(size > 0 && size % kGranularity == 0, "the size is not a multiple of the granularity");
}

bool on_host(const CUmemAllocationProp& properties) {
  return properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE;
}

PhysicalMemory& unreleased(CUmemGenericAllocationHandle handle) {
  require(physical_memory[handle].references > 0, "the handle has been released");
  return physical_memory[handle];
}

void drop_if_unused(const PhysicalMemory& memory) {
  if (memory.references == 0 && memory.mappings == 0) physical_memory.remove(memory.handle);
}

Block& mapping_at(CUdeviceptr address) {
  Block* block = find_block(address);
  require(block && block->kind == Block::kMapped, "nothing is mapped at the address");
  return *block;
}

// The whole mappings that make up the range.
std::vector<Block*> mappings_in(CUdeviceptr start, size_t size) {
  require_granular(size);
  std::vector<Block*> found;
  for (size_t covered = 0; covered < size; covered += found.back()->size) {
    Block& block = mapping_at(start + covered);
    require(block.address == start + covered && block.size <= size - covered,
            "the range holds part of a mapping");
    found.push_back(&block);
  }
  return found;
}

}  // namespace

std::pair<CUdeviceptr, size_t> reservation_around(CUdeviceptr address) {
  const auto next = reservations.upper_bound(address);
  require(next != reservations.begin(), "the address is not reserved");
  return {std::prev(next)->first, std::prev(next)->second.charge.bytes()};
}

namespace api {

CUresult cuMemGetAllocationGranularity(size_t* result, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  deref(properties);
  return answer(result, kGranularity);
}

CUresult cuMemAddressReserve(CUdeviceptr* result, size_t size, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  require_granular(size);
  require(flags == 0 && (alignment == 0 || std::has_single_bit(alignment)),
          "flags must be zero, and the alignment a power of two");
  auto pages = std::make_shared<Pages>(size, Pages::kDeviceOnly, std::max(alignment, kGranularity));
  answer(result, pages->address());
  reservations[*result] = {pages, std::make_shared<Pages>(pages), Charge(reserved_bytes, size)};
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  require(reservation_around(address) == std::pair(address, size), "not a whole reservation");
  require(!overlaps_a_block(address, size), "part of the range is still mapped");
  reservations.erase(address);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* result, size_t size,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  deref(result);
  require_granular(size);
  require(flags == 0 && deref(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED &&
              properties->location.type != CU_MEM_LOCATION_TYPE_INVALID,
          "needs pinned memory at a location, and flags of zero");
  require((properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC) == 0,
          "the device has no fabric", CUDA_ERROR_NOT_SUPPORTED);
  Charge charge = on_host(*properties) ? Charge(pinned_bytes, size)
                                       : charge_allocation(properties->location.id, size);
  *result = physical_memory.add(
      std::make_shared<PhysicalMemory>(PhysicalMemory{*properties, std::move(charge)}));
  physical_memory[*result].handle = *result;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  --unreleased(handle).references;
  drop_if_unused(physical_memory[handle]);
  return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* result, void* address) {
  PhysicalMemory& memory = *mapping_at(as_address(address)).physical;
  answer(result, memory.handle);
  ++memory.references;
  return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                                CUmemGenericAllocationHandle handle) {
  return answer(properties, unreleased(handle).properties);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  PhysicalMemory& memory = unreleased(handle);
  require_granular(size);
  require(offset == 0 && flags == 0 && size <= memory.charge.bytes(),
          "offset and flags must be zero, and the size within the allocation");
  const auto [start, reserved] = reservation_around(address);
  require(address % kGranularity == 0 && address + size <= start + reserved,
          "the range is misaligned or not reserved");
  require(!overlaps_a_block(address, size), "part of the range is mapped already");
  const bool host = on_host(memory.properties);
  Block& block = insert_block({Block::kMapped, address, size, memory.properties.location.id,
                               host ? reservations[start].host_view : reservations[start].pages});
  block.physical = physical_memory.share(handle);
  block.maps_host_memory = host;
  ++memory.mappings;
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  for (const Block* block : mappings_in(address, size)) {
    const CUdeviceptr start = block->address;
    const auto memory = block->physical;
    blocks.erase(start);
    --memory->mappings;
    drop_if_unused(*memory);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* grants,
                        size_t count) {
  for (Block* block : mappings_in(address, size)) {
    for (const auto& grant : std::span(&deref(grants), count)) {
      block->access[grant.location.id] = grant.flags;
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* from, CUdeviceptr address) {
  return answer(flags, mapping_at(address).access[deref(from).id]);
}

}  // namespace api
}  // namespace cudasim
