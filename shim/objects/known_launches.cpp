#include "shim/objects/known_launches.h"

#include "shim/base/per_process.h"

namespace gpushim::objects {
namespace {

constexpr size_t kFirstCapacity = 256;
constexpr size_t kMaxCapacity = 16384;

}  // namespace

GPUSHIM_PER_PROCESS uint64_t known_launches_version = 0;

bool KnownLaunches::open() {
  // An empty slot's version is zero, and must never be the present one.
  compare_exchange(known_launches_version, 0, 1);
  return start_again(kFirstCapacity);
}

void KnownLaunches::add(const KnownLaunch& launch) {
  // Sparse, so that nearly every launch is in its first slot, until that would take too much
  // memory.
  const bool is_full = size_ >= capacity_ / (capacity_ < kMaxCapacity ? 4 : 2);
  if (is_full && !start_again(std::min(4 * capacity_, kMaxCapacity))) return;
  KnownLaunch& slot = slot_for(launch.key);
  size_ += slot.stream == nullptr ? 1 : 0;
  slot = launch;
}

bool KnownLaunches::start_again(size_t capacity) {
  void* pages = platform::reserve_pages(capacity * sizeof(KnownLaunch));
  if (pages == nullptr) return false;
  if (slots_ != nullptr) platform::release_pages(slots_, capacity_ * sizeof(KnownLaunch));
  slots_ = static_cast<char*>(pages);
  last_offset_ = (capacity - 1) * sizeof(KnownLaunch);
  capacity_ = capacity;
  size_ = 0;
  return true;
}

}  // namespace gpushim::objects
