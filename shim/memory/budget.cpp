#include "shim/memory/budget.h"

#include <algorithm>

namespace gpushim::memory {

using format::Refusal;

Refusal Budget::judge(uint64_t bytes) const {
  if (limit != 0 && bytes > saturating_sub(limit, held)) return Refusal::kLimit;
  // Also what seems too large for the GPU, since another thread may free memory meanwhile.
  const bool takes_headroom = headroom != 0 && free && bytes > saturating_sub(*free, headroom);
  return takes_headroom ? Refusal::kHeadroom : Refusal::kNone;
}

uint64_t Budget::reported_free() const {
  const uint64_t spare = saturating_sub(free.value_or(0), headroom);
  return limit != 0 ? std::min(spare, saturating_sub(limit, held)) : spare;
}

uint64_t Budget::reported_total(uint64_t total) const {
  return limit != 0 ? std::min(limit, total) : total;
}

}  // namespace gpushim::memory
