#include "shim/memory/first_region.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "shim/base/handle_table.h"
#include "shim/base/lock.h"
#include "shim/base/per_process.h"
#include "shim/base/settings.h"
#include "shim/memory/growth.h"
#include "shim/memory/pool_allocator.h"

namespace gpushim::memory {
namespace {

constexpr uint64_t kMib = uint64_t{1} << 20;
// At 1/32, fewer than 97% of the programs that fit without the shim still do.
constexpr uint64_t kFirstRegionShare = 64;

// What TensorFlow leaves free when it is told nothing, by the GPU's size and generation. A release
// that leaves some other amount is taken to have been told, and is left alone.
constexpr std::array<uint64_t, 5> kDefaultReservesMib = {225, 500, 1050, 1536, 1800};
constexpr uint64_t kRounding = 2 * kMib;

constexpr std::array kChoices = {kTensorFlowGrowthVariable, "TF_GPU_ALLOCATOR",
                                 "TF_DEVICE_MIN_SYS_MEMORY_IN_MB"};

GPUSHIM_PER_PROCESS Lock lock;
// The latest, for all devices. Each pool's size was worked out from one of them.
GPUSHIM_PER_PROCESS std::array<uint64_t, 128> free_figures{};
GPUSHIM_PER_PROCESS size_t figure_count = 0;
GPUSHIM_PER_PROCESS HandleTable<bool> pools;

// The pool that this thread is backing off for, and the size at which to stop.
struct Shrinking {
  const void* pool;
  uint64_t wanted;
};
constinit thread_local Shrinking shrinking{};

bool is_default_first_request(const void* pool, uint64_t bytes) {
  const Guard guard(lock);
  if (pools.find(key_of(pool)) != nullptr) return false;
  pools.set(key_of(pool), true);
  return std::ranges::any_of(free_figures, [&](uint64_t free_bytes) {
    return std::ranges::any_of(kDefaultReservesMib, [&](uint64_t reserve) {
      const uint64_t whole = bytes + reserve * kMib;
      return std::max(whole, free_bytes) - std::min(whole, free_bytes) <= kRounding;
    });
  });
}

bool has_user_chosen() {
  return std::ranges::any_of(kChoices, [](const char* name) { return std::getenv(name); });
}

}  // namespace

void remember_free_figure(uint64_t free_bytes) {
  const Guard guard(lock);
  if (std::ranges::count(free_figures, free_bytes) != 0) return;
  free_figures[figure_count++ % free_figures.size()] = free_bytes;
}

bool is_first_region_too_large(const void* pool, uint64_t bytes) {
  if (settings.growth != format::Growth::kAuto) return false;
  Shrinking now = std::exchange(shrinking, {});
  if (now.pool != pool) {
    if (!is_default_first_request(pool, bytes) || has_user_chosen()) return false;
    now = {pool, bytes / kFirstRegionShare};
  }
  // A second pass means that the first array is itself large, and it gets the whole pool.
  const AllocatorCall call = find_allocator_call();
  if (call.pass != AllocatorCall::Pass::kFirst) return false;
  if (bytes <= now.wanted) {
    note_grown_pool(call.owner);
    return false;
  }
  shrinking = now;
  return true;
}

}  // namespace gpushim::memory
