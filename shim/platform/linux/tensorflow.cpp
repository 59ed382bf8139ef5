// The ways into TensorFlow's pool: the variable that it reads, and its requests for regions.
#include "shim/platform/linux/tensorflow.h"

#include <cstdlib>
#include <cstring>

#include "shim/memory/first_region.h"
#include "shim/memory/growth.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"

namespace gpushim::platform {
namespace {

using Getenv = char*(const char*);

// An allocator or a sanitizer that is starting up calls getenv, so this must not look anything up.
constinit Getenv* next_getenv = secure_getenv;

}  // namespace

void find_getenv() {
  void* next = find_next_symbol("getenv");
  if (next != nullptr) store_relaxed(next_getenv, reinterpret_cast<Getenv*>(next));
}

GPUSHIM_EXPORT char* getenv(const char* name) noexcept {
  char* value = __atomic_load_n(&next_getenv, __ATOMIC_RELAXED)(name);
  if (name[0] != 'T' || std::strcmp(name, memory::kTensorFlowGrowthVariable) != 0) return value;
  return const_cast<char*>(memory::impose_on_tensorflow(value));
}

// stream_executor::DeviceMemAllocator::Alloc. A region is refused here and not at the driver, where
// TensorFlow would log each refusal as an out-of-memory error.
#define GPUSHIM_ALLOCATE_REGION "_ZN15stream_executor18DeviceMemAllocator5AllocEmmPm"
GPUSHIM_EXPORT void* allocate_region(void*, size_t, size_t, size_t*) asm(GPUSHIM_ALLOCATE_REGION);

void* allocate_region(void* pool, size_t alignment, size_t bytes, size_t* bytes_received) {
  void* next = nullptr;
  {
    const KeepErrno keep;
    if (!memory::is_first_region_too_large(pool, bytes)) {
      next = find_definitions(GPUSHIM_ALLOCATE_REGION).address;
    }
  }
  if (next == nullptr) return nullptr;
  return reinterpret_cast<decltype(&allocate_region)>(next)(pool, alignment, bytes, bytes_received);
}

}  // namespace gpushim::platform
