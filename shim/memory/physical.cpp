#include "shim/memory/physical.h"

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/memory/blocks.h"

namespace gpushim::memory::physical {
namespace {

struct Memory {
  uint64_t handle;
  // References to the handle, and mappings.
  uint64_t uses;
};

struct Mapping {
  uint64_t size;
  uint64_t key;
};

// Taken before the accounting lock.
GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS uint64_t last_key = 0;
GPUSHIM_PER_PROCESS HandleTable<uint64_t> keys;
GPUSHIM_PER_PROCESS HandleTable<Memory> memories;
GPUSHIM_PER_PROCESS HandleTable<Mapping> mappings;

void add_use(uint64_t key) {
  if (Memory* memory = memories.find(key)) ++memory->uses;
}

void drop_use(uint64_t key) {
  Memory* memory = memories.find(key);
  if (memory == nullptr || --memory->uses != 0) return;
  if (keys.get(memory->handle) == key) keys.take(memory->handle);
  memories.take(key);
  remove_block(Space::kPhysical, key, find_block(Space::kPhysical, key));
}

}  // namespace

uint64_t add(uint64_t handle) {
  const Guard guard(lock);
  keys.set(handle, ++last_key);
  memories.set(last_key, {handle, 1});
  return last_key;
}

uint64_t key_for(uint64_t handle) {
  const Guard guard(lock);
  return keys.get(handle);
}

void retain(uint64_t key) {
  const Guard guard(lock);
  add_use(key);
}

void release(uint64_t key) {
  const Guard guard(lock);
  drop_use(key);
}

void map(uint64_t address, uint64_t size, uint64_t key) {
  const Guard guard(lock);
  if (size != 0 && mappings.set(address, {size, key})) add_use(key);
}

void unmap(uint64_t address, uint64_t size) {
  const Guard guard(lock);
  uint64_t done = 0;
  while (done < size) {
    const std::optional<Mapping> mapping = mappings.take(address + done);
    if (!mapping) break;
    drop_use(mapping->key);
    done += mapping->size;
  }
  if (done >= size) return;
  // The range has a gap, such as a mapping that a library made out of the shim's sight.
  mappings.erase_if([&](uint64_t start, const Mapping& mapping) {
    if (start - address < size) drop_use(mapping.key);
    return start - address < size;
  });
}

}  // namespace gpushim::memory::physical
