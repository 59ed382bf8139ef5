#include "shim/objects/known_launches.h"

#include <utility>

#include "shim/base/per_process.h"
#include "shim/stacks/python.h"

namespace gpushim::objects {
namespace {

constexpr size_t kFirstCapacity = 256;
// Up to this size it is kept sparse, so that nearly every launch is in its first slot.
constexpr size_t kLargestSparse = 16384;

GPUSHIM_PER_PROCESS size_t spent = 0;

// Larger tables share a budget of a slot for each cell of the heap, which holds no more sites than
// about half its cells.
bool may_grow(size_t from, size_t to) {
  if (to <= kLargestSparse) return true;
  const size_t more = to - (from > kLargestSparse ? from : 0);
  if (atomic_add(spent, more) <= trace::heap.capacity()) return true;
  atomic_add(spent, -more);
  return false;
}

}  // namespace

GPUSHIM_PER_PROCESS uint32_t known_launches_version = 0;

bool KnownLaunches::open() {
  // An empty slot's version is zero, and must never be the present one.
  compare_exchange(known_launches_version, 0, 1);
  return start_again(kFirstCapacity);
}

void KnownLaunches::add(const KnownLaunch& launch) {
  const uint64_t era = launch.version + stacks::python_codes_dropped();
  current_ = std::exchange(era_, era) == era ? current_ + 1 : 1;
  if (size_ >= capacity_ / (capacity_ <= kLargestSparse ? 4 : 2)) {
    const bool grows = 2 * current_ > size_ && may_grow(capacity_, 4 * capacity_);
    if (!start_again(grows ? 4 * capacity_ : capacity_)) return;
  }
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
  size_ = current_ = 0;
  return true;
}

}  // namespace gpushim::objects
