// GPUSHIM_GROWTH=strict: how far to make a pool's allocator back off.
//
// The driver is told the size of a region, never the size of the array that it is for. But when
// the allocator of XLA and TensorFlow is refused, it asks for nine tenths as much, down to what the
// array needs, and then at once goes through the same sizes a second time. So the first pass finds
// the need, and the second is given it. A third would come only after a wait of ten seconds.
#pragma once

#include <cstdint>

#include "shim/format/layout.h"

namespace gpushim::memory {

struct RegionRequest {
  uint64_t bytes;
  // What the process holds on the device, and the device's size or the limit.
  uint64_t held;
  uint64_t capacity;
  bool is_retry;
  format::Time time;
};

// A region of up to this size wastes too little to be worth a refusal.
constexpr uint64_t small_region(uint64_t capacity) { return capacity / 32; }

// A pool that doubles is growing as it should.
constexpr bool is_oversized(uint64_t bytes, uint64_t held, uint64_t capacity) {
  return bytes > held + small_region(capacity);
}

// One thread's. All zero is its initial state.
class BackOff {
 public:
  bool refuses(const RegionRequest& request);

 private:
  bool refuses_first_pass(const RegionRequest& request);
  bool refuses_retry(uint64_t bytes);

  // Zero unless a region is being sized.
  uint64_t largest_;
  uint64_t smallest_;
  format::Time refused_;
  bool is_retrying_;
  bool are_sizes_the_same_;
};

}  // namespace gpushim::memory
