#include "tools/diagnosis/rules/failed_request.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  const Error* error = facts.symptom.error;
  const std::optional<FailedRequest> request = find_failed_request(facts);
  if (error == nullptr || (!request && error->code != kUnknownError)) return {};
  const DeviceMemory* device =
      request ? &request->device : device_at_failure(facts.process, *error);
  if (device == nullptr || !device->shares_host_memory || !device->failure) return {};

  const MemoryAtFailure& then = *device->failure;
  const uint64_t requested = request ? request->bytes : 0;
  const uint64_t low = std::min(then.host_total_bytes / 10, uint64_t{1} << 30);
  // No freeing would make room for a request that is larger than the host.
  if (saturating_sub(then.host_available_bytes, requested) >= low ||
      requested > then.host_total_bytes)
    return {};
  Verdict verdict(
      Cause::kSharedMemoryPressure, kLikely,
      "The host ran out of RAM, which GPU {} shares: only {} of {} was available when {}.",
      device->device, bytes_text(then.host_available_bytes), bytes_text(then.host_total_bytes),
      request ? request->text() : error->text());
  verdict.advise(
      "Free memory on the host: close the desktop and other programs, or use a smaller batch.");
  if (request) request->describe(verdict);
  verdict.because("This process held {} of it for the GPU.", bytes_text(then.live_bytes));
  if (!request && device->limit_bytes == 0) {
    verdict.rerun(
        "Or rerun with the framework limited to half of the memory, which leaves the rest for the "
        "system:",
        {{{"GPUSHIM_LIMIT", "50%"}}});
  }
  return verdict;
});

}  // namespace gpushim::rules
