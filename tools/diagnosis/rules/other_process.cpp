#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/shortfall.h"

namespace gpushim::rules {
namespace {

uint64_t held_elsewhere(const Shortfall& shortfall) {
  const uint64_t used = elapsed(shortfall.card->free_bytes, shortfall.device.total_bytes);
  uint64_t own = shortfall.held();
  // The driver's own figure has the contexts and code too.
  for (const DeviceUser& user : shortfall.device.failure->users) {
    if (user.pid == shortfall.facts.process.pid) own = std::max(own, user.bytes);
  }
  return elapsed(own, used);
}

std::vector<std::string> other_users(const Shortfall& shortfall) {
  std::vector<std::string> users;
  for (const DeviceUser& user : shortfall.device.failure->users) {
    if (user.pid == shortfall.facts.process.pid) continue;
    users.push_back(fmt::format("pid {}{}{}", user.pid,
                                user.name.empty() ? "" : " (" + user.name + ")",
                                user.bytes == 0 ? "" : " with " + bytes_text(user.bytes)));
  }
  return users;
}

}  // namespace

std::optional<Verdict> other_process(const Case& facts) {
  const std::optional<Shortfall> shortfall = find_shortfall(facts);
  // An integrated GPU counts all that the host uses as taken.
  if (!shortfall || !shortfall->was_card_full() || shortfall->device.shares_host_memory) {
    return std::nullopt;
  }
  const DeviceMemory& device = shortfall->device;
  const uint64_t elsewhere = held_elsewhere(*shortfall);
  const bool would_have_fitted = shortfall->requested <= shortfall->card->free_bytes + elsewhere;
  if (!would_have_fitted || elsewhere <= shortfall->held() || elsewhere < device.total_bytes / 4) {
    return std::nullopt;
  }
  const std::vector<std::string> users = other_users(*shortfall);
  const std::vector<DeviceUser>& listed = device.failure->users;
  // In a container the list has the host's ids, so this process may be in it under another.
  const bool is_told_apart = std::any_of(listed.begin(), listed.end(), [&](const DeviceUser& user) {
    return user.pid == facts.process.pid || !user.name.empty();
  });
  Verdict verdict{
      "other-process", is_told_apart && !users.empty() ? Confidence::kCertain : Confidence::kLikely,
      fmt::format("GPU {} was full of other processes' memory, {} of its {}: {}.", device.device,
                  bytes_text(elsewhere), bytes_text(device.total_bytes), shortfall->request_text()),
      shortfall->evidence()};
  if (!users.empty()) {
    verdict.evidence.push_back(fmt::format("On the card{}: {}.",
                                           is_told_apart ? "" : ", perhaps with this process",
                                           joined(users, ", ")));
  }
  verdict.ruled_out.push_back(
      fmt::format("Not this process, which held {}.", bytes_text(shortfall->held())));
  verdict.advice.push_back(
      {"Stop them, or choose another GPU with CUDA_VISIBLE_DEVICES. To see who is there now:",
       "nvidia-smi"});
  return verdict;
}

}  // namespace gpushim::rules
