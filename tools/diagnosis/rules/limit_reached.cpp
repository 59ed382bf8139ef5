#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/shortfall.h"

namespace gpushim::rules {
namespace {

using format::Refusal;

// A framework's pool sizes itself by the figures that the shim reports, and stops there unrefused.
Refusal setting_at_fault(const Shortfall& shortfall) {
  const DeviceMemory& device = shortfall.device;
  if (shortfall.error != nullptr) return shortfall.refusal;
  if (device.limit_bytes != 0 && device.limit_bytes < device.total_bytes) return Refusal::kLimit;
  return device.refused_by_headroom != 0 ? Refusal::kHeadroom : Refusal::kNone;
}

}  // namespace

std::optional<Verdict> limit_reached(const Case& facts) {
  const std::optional<Shortfall> shortfall = find_shortfall(facts);
  if (!shortfall) return std::nullopt;
  const DeviceMemory& device = shortfall->device;
  const Refusal refusal = setting_at_fault(*shortfall);
  if (refusal != Refusal::kLimit && refusal != Refusal::kHeadroom) return std::nullopt;
  // If the card had no room either, a higher limit would not help.
  const uint64_t room = shortfall->card ? shortfall->card->free_bytes + shortfall->held() -
                                              device.bytes_at(shortfall->moment)
                                        : device.total_bytes;
  if (shortfall->requested > room) return std::nullopt;

  const bool is_limit = refusal == Refusal::kLimit;
  const char* variable = is_limit ? "GPUSHIM_LIMIT" : "GPUSHIM_HEADROOM";
  Verdict verdict{
      "limit-reached", shortfall->error != nullptr ? Confidence::kCertain : Confidence::kLikely,
      fmt::format("The shim's own {} of {} ({}) was reached on GPU {}: {}, with {} already held.",
                  is_limit ? "limit" : "headroom",
                  bytes_text(is_limit ? device.limit_bytes : device.headroom_bytes), variable,
                  device.device, shortfall->request_text(),
                  bytes_text(device.bytes_at(shortfall->moment))),
      shortfall->evidence()};
  if (shortfall->card) verdict.ruled_out.emplace_back("Not the card, which had room for it.");
  verdict.advice = shortfall->growth_advice();
  verdict.advice.insert(verdict.advice.begin(),
                        {fmt::format("{} {}, or use a smaller batch or model.",
                                     is_limit ? "Raise" : "Lower", variable)});
  return verdict;
}

}  // namespace gpushim::rules
