#include "tools/diagnosis/rules/pool_advice.h"

namespace gpushim::rules {
namespace {

using format::Refusal;

// TensorFlow and XLA size their pools by the figures that the shim reports, and stop there
// unrefused. XLA's stops at three quarters.
Refusal setting_at_fault(const FailedRequest& request) {
  const DeviceMemory& device = request.device;
  if (request.error != nullptr) return request.refusal;
  const bool is_sized = !request.facts.exceptions.is_about(Topic::kPyTorchOutOfMemory) &&
                        std::ranges::any_of(device.owners, &MemoryHolder::can_grow);
  const bool is_limited = device.limit_bytes != 0 && device.limit_bytes < device.total_bytes;
  if (is_limited && (is_sized || device.refused_by_limit != 0) &&
      saturating_add(request.held(), request.bytes) >= device.limit_bytes / 100 * 74) {
    return Refusal::kLimit;
  }
  return device.refused_by_headroom != 0 ? Refusal::kHeadroom : Refusal::kNone;
}

const Rule kRule([](const Case& facts) -> Proposal {
  const std::optional<FailedRequest> request = find_failed_request(facts);
  const Refusal refusal = request ? setting_at_fault(*request) : Refusal::kNone;
  if (refusal != Refusal::kLimit && refusal != Refusal::kHeadroom) return {};
  const DeviceMemory& device = request->device;
  const uint64_t live = device.bytes_at(request->moment);
  // If the GPU had no room either, a higher limit would not help.
  if (request->bytes > request->free_bytes.value_or(device.total_bytes) + request->held() - live)
    return {};

  const bool is_limit = refusal == Refusal::kLimit;
  const char* variable = is_limit ? "GPUSHIM_LIMIT" : "GPUSHIM_HEADROOM";
  Verdict verdict(
      Cause::kLimitReached, request->error != nullptr ? kCertain : kLikely,
      "GPU {} ran out of memory because {} tells gpushim to {} {}: {}, with {} already held.",
      device.device, variable, is_limit ? "limit the process to" : "keep free",
      bytes_text(is_limit ? device.limit_bytes : device.headroom_bytes), request->text(),
      bytes_text(live));
  verdict.advise("{} {}{}.", is_limit ? "Raise" : "Lower", variable,
                 request->has_pool() ? "" : ", or use a smaller batch or model");
  if (request->has_pool()) advise_on_pool(facts, PoolBudget(*request), verdict);
  request->describe(verdict);
  if (request->free_bytes) verdict.rule_out("Not a full GPU: it had room for the request.");
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
