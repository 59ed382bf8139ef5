#include "shim/memory/back_off.h"

#include <algorithm>

#include "shim/memory/budget.h"

namespace gpushim::memory {
namespace {

// The driver's requests are rounded up to this.
constexpr uint64_t kGranularity = uint64_t{2} << 20;
// After this long a request is another array's: the retry found room without the driver.
constexpr uint64_t kLongestPause = 5'000'000'000;

}  // namespace

bool BackOff::refuses(const RegionRequest& request) {
  if (request.time - refused_ > kLongestPause) *this = {};
  const bool is_refused =
      request.is_retry ? refuses_retry(request.bytes) : refuses_first_pass(request);
  if (is_refused) {
    refused_ = request.time;
  } else {
    *this = {};
  }
  return is_refused;
}

bool BackOff::refuses_first_pass(const RegionRequest& request) {
  if (is_retrying_ || request.bytes > smallest_) {
    if (!is_oversized(request.bytes, request.held, request.capacity)) return false;
    *this = {};
    largest_ = request.bytes;
  }
  smallest_ = request.bytes;
  // Regions never merge, so a pool cut to each small array would end as a heap of useless ones.
  return request.bytes > std::max(small_region(request.capacity), request.held / 2);
}

bool BackOff::refuses_retry(uint64_t bytes) {
  if (largest_ == 0) return false;
  if (!is_retrying_) are_sizes_the_same_ = bytes == largest_;
  is_retrying_ = true;
  if (are_sizes_the_same_) return bytes > smallest_;
  // Another thread grew the pool between the passes, so the sizes may step over the need.
  return saturating_sub(bytes, kGranularity) / 100 * 89 >= smallest_;
}

}  // namespace gpushim::memory
