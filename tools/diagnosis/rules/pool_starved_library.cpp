#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/shortfall.h"

namespace gpushim::rules {

std::optional<Verdict> pool_starved_library(const Case& facts) {
  const std::optional<Shortfall> shortfall = find_shortfall(facts);
  if (!shortfall || !shortfall->is_for_handle() || !shortfall->was_card_full()) return std::nullopt;
  const DeviceMemory& device = shortfall->device;
  const std::vector<const MemoryHolder*> owners = device.owners_at(shortfall->moment);
  if (owners.empty() || owners[0]->at_failure.bytes < device.total_bytes / 2) return std::nullopt;

  const std::string& pool = owners[0]->owner;
  const common::LibraryFamily* family = common::family_of_symbol(shortfall->error->handle->call);
  const std::string library(family != nullptr ? family->product : "A library");
  Verdict verdict{"pool-starved-library", Confidence::kLikely,
                  fmt::format("{} had no memory to start in: {} held {} of GPU {}'s {}.", library,
                              pool, bytes_text(owners[0]->at_failure.bytes), device.device,
                              bytes_text(device.total_bytes)),
                  shortfall->evidence()};
  const bool can_grow = pool == format::kTensorFlow || pool == format::kXla;
  if (can_grow && facts.process.settings.growth == format::Growth::kOff) {
    verdict.advice.push_back({"Make the pool grow as it is needed (GPUSHIM_GROWTH=on):",
                              facts.rerun("gpushim run --growth on --")});
  } else {
    verdict.advice.push_back(
        {fmt::format("Keep memory free for {} (GPUSHIM_HEADROOM):", library),
         facts.rerun(fmt::format("gpushim run --headroom {}MiB --",
                                 std::max<uint64_t>(device.headroom_bytes >> 19, 1024)))});
  }
  const bool has_second_framework =
      std::any_of(device.owners.begin(), device.owners.end(), [&](const MemoryHolder& each) {
        return each.owner != pool &&
               (each.owner == format::kPyTorch || each.owner == format::kXla ||
                each.owner == format::kTensorFlow);
      });
  if (can_grow && has_second_framework) {
    verdict.advice.push_back(
        {fmt::format("If {} only loads data here, hide the GPU from it with {}.", pool,
                     pool == format::kXla ? "JAX_PLATFORMS=cpu"
                                          : "tf.config.set_visible_devices([], \"GPU\")")});
  }
  return verdict;
}

}  // namespace gpushim::rules
