#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/shortfall.h"

namespace gpushim::rules {
namespace {

// With no reading of the card, only the process's own figures can show that it had no room.
bool has_filled_card(const Shortfall& shortfall) {
  const uint64_t total = shortfall.device.total_bytes;
  const bool cannot_fit = shortfall.requested > elapsed(shortfall.held(), total);
  if (!shortfall.card) return cannot_fit || shortfall.held() >= total / 2;
  const uint64_t used = elapsed(shortfall.card->free_bytes, total);
  return cannot_fit || (shortfall.was_card_full() && shortfall.held() >= used / 2);
}

}  // namespace

std::optional<Verdict> out_of_memory(const Case& facts) {
  const std::optional<Shortfall> shortfall = find_shortfall(facts);
  if (!shortfall || !has_filled_card(*shortfall)) return std::nullopt;
  const DeviceMemory& device = shortfall->device;
  const bool is_too_large = shortfall->requested > device.total_bytes;
  const bool is_proven =
      shortfall->requested != 0 && shortfall->card && !shortfall->is_for_handle();
  Verdict verdict{"out-of-memory",
                  is_too_large || is_proven ? Confidence::kCertain : Confidence::kLikely,
                  fmt::format("GPU {} ran out of memory: {}, and this process {} {} of its {}.",
                              device.device, shortfall->request_text(),
                              shortfall->moment == Moment::kFailure ? "held" : "had held up to",
                              bytes_text(shortfall->held()), bytes_text(device.total_bytes)),
                  shortfall->evidence()};
  if (is_too_large) {
    verdict.advice.push_back(
        {"That one request is larger than the GPU: check the shapes at the line that made it."});
    return verdict;
  }
  verdict.advice = shortfall->growth_advice();
  verdict.advice.insert(verdict.advice.begin(),
                        {"Use a smaller batch or model, or free what is no longer needed."});
  return verdict;
}

}  // namespace gpushim::rules
