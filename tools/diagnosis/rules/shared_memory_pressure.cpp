#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/shortfall.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

constexpr uint64_t kMaxThatIsLow = uint64_t{1} << 30;

}  // namespace

std::optional<Verdict> shared_memory_pressure(const Case& facts) {
  const Error* error = facts.fatal_error();
  const std::optional<Shortfall> shortfall = find_shortfall(facts);
  if (error == nullptr || (!shortfall && error->code != kUnknownError)) return std::nullopt;
  const DeviceMemory* device =
      shortfall ? &shortfall->device : device_at_failure(facts.process, *error);
  if (device == nullptr || !device->shares_host_memory || !device->failure) return std::nullopt;

  const MemoryAtFailure& then = *device->failure;
  const uint64_t requested = shortfall ? shortfall->requested : 0;
  const uint64_t low = std::min(then.host_total_bytes / 10, kMaxThatIsLow);
  // No freeing would make room for a request that is larger than the host.
  if (elapsed(requested, then.host_available_bytes) >= low || requested > then.host_total_bytes) {
    return std::nullopt;
  }
  Verdict verdict{
      "shared-memory-pressure", Confidence::kLikely,
      fmt::format("GPU {} shares the host's memory, and only {} of {} was available when {}.",
                  device->device, bytes_text(then.host_available_bytes),
                  bytes_text(then.host_total_bytes),
                  shortfall ? shortfall->request_text() : error->text())};
  if (shortfall) verdict.evidence = shortfall->evidence();
  verdict.evidence.push_back(
      fmt::format("This process held {} of it for the GPU.", bytes_text(then.live_bytes)));
  verdict.advice.push_back(
      {"Free memory on the host: close the desktop and other programs, or use "
       "a smaller batch."});
  if (!shortfall && device->limit_bytes == 0) {
    verdict.advice.push_back({"Keep the framework's pool from taking what the host needs:",
                              facts.rerun("gpushim run --limit 50% --")});
  }
  return verdict;
}

std::optional<Verdict> shared_memory_fault(const Case& facts) {
  return facts.process.has_fault() ? shared_memory_pressure(facts) : std::nullopt;
}

}  // namespace gpushim::rules
