// GPUSHIM_LIMIT and GPUSHIM_HEADROOM, as decisions on one device's figures.
#pragma once

#include <cstdint>
#include <optional>

#include "shim/format/work.h"

namespace gpushim::memory {

struct Budget {
  // Zero for none.
  uint64_t limit;
  uint64_t headroom;
  // What the process holds, with what its other threads are being given.
  uint64_t held;
  // What the driver could still give. Nothing if it is not known.
  std::optional<uint64_t> free;

  format::Refusal judge(uint64_t bytes) const;
  // The largest request that `judge` lets through, if the driver has that much. Needs `free`.
  uint64_t reported_free() const;
  uint64_t reported_total(uint64_t total) const;
};

constexpr uint64_t saturating_sub(uint64_t amount, uint64_t taken) {
  return amount > taken ? amount - taken : 0;
}

// A size that overflows is still too large, and must not come out small.
constexpr uint64_t saturating_mul(uint64_t a, uint64_t b) {
  return b != 0 && a > UINT64_MAX / b ? UINT64_MAX : a * b;
}

constexpr uint64_t saturating_add(uint64_t a, uint64_t b) {
  return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

}  // namespace gpushim::memory
