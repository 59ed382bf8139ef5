#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/shortfall.h"

namespace gpushim::rules {

std::optional<Verdict> growth_fragmented(const Case& facts) {
  const std::optional<Shortfall> shortfall = find_shortfall(facts);
  const MemoryHolder* pool = shortfall ? shortfall->grown_pool() : nullptr;
  if (pool == nullptr) return std::nullopt;
  const DeviceMemory& device = shortfall->device;
  const format::Held& regions = pool->at(shortfall->moment);
  // A pool that was small, or a request that no pool could meet, would fail in one piece too.
  if (regions.bytes < device.total_bytes / 4 || shortfall->requested > device.total_bytes ||
      (shortfall->card && !shortfall->was_card_full())) {
    return std::nullopt;
  }
  // How much of the regions was in use is the framework's secret, so this is never sure.
  Verdict verdict{
      "growth-fragmented", Confidence::kPossible,
      fmt::format("{}'s pool on GPU {} ran out of room, and the shim may be why: it made the pool "
                  "grow, to {} in {}, and an array must fit within one region.",
                  pool->owner, device.device, bytes_text(regions.bytes),
                  counted(regions.blocks, "region")),
      shortfall->evidence()};
  verdict.advice = shortfall->growth_advice();
  verdict.advice.push_back({"If both fail, the job needs a smaller batch or model."});
  return verdict;
}

}  // namespace gpushim::rules
