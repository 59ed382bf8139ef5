#include "shim/base/arena.h"

#include <new>
#include <utility>

#include "shim/base/lock.h"
#include "shim/base/per_process.h"

namespace gpushim {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kBlockSize = size_t{256} << 10;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS char* unused = nullptr;
GPUSHIM_PER_PROCESS size_t unused_size = 0;

struct Spare {
  Spare* next;
};
GPUSHIM_PER_PROCESS std::array<Spare*, kLargestReusable / kCacheLine> spares{};

Spare*& spares_of(size_t size) { return spares[(size - 1) / kCacheLine]; }

}  // namespace

void* allocate_forever(size_t size) {
  size = (size + kCacheLine - 1) / kCacheLine * kCacheLine;
  if (size > kBlockSize / 4) return platform::reserve_pages(size);
  const Guard guard(lock);
  if (size > unused_size) {
    void* block = platform::reserve_pages(kBlockSize);
    if (block == nullptr) return nullptr;
    unused = static_cast<char*>(block);
    unused_size = kBlockSize;
  }
  unused_size -= size;
  return unused + unused_size;
}

void* allocate_reusable(size_t size) {
  std::unique_lock guard(lock);
  if (Spare*& first = spares_of(size)) return std::exchange(first, first->next);
  guard.unlock();
  return allocate_forever(size);
}

void give_back(void* block, size_t size) {
  const Guard guard(lock);
  spares_of(size) = new (block) Spare{spares_of(size)};
}

}  // namespace gpushim
