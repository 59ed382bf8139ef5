#include "tools/diagnosis/rules/failed_request.h"
#include "tools/diagnosis/rules/pool_advice.h"
#include "tools/facts/memory_findings.h"

namespace gpushim::rules {
namespace {

// With no reading of the GPU, only the process's own figures can show that it had no room.
bool has_filled_gpu(const FailedRequest& request) {
  const uint64_t total = request.device.total_bytes;
  if (request.bytes > saturating_sub(total, request.held())) return true;
  if (!request.free_bytes) return request.held() >= total / 2;
  return request.was_gpu_full() && request.held() >= saturating_sub(total, *request.free_bytes) / 2;
}

std::string_view name_of_cap(const FailedRequest& request) {
  const auto has = [&](const char* name) {
    return std::ranges::count(request.device.owners, name, &MemoryHolder::owner) != 0;
  };
  if (request.facts.exceptions.is_about(Topic::kPyTorchOutOfMemory)) {
    return " (torch.cuda.set_per_process_memory_fraction)";
  }
  if (has(format::kTensorFlow)) {
    return " (the logical device's memory_limit, or per_process_gpu_memory_fraction)";
  }
  return has(format::kXla) ? " (XLA_PYTHON_CLIENT_MEM_FRACTION)" : "";
}

// Others held too little to be the cause, but enough to matter.
void mention_others(const FailedRequest& request, Verdict& verdict) {
  constexpr uint64_t kMoreThanContext = uint64_t{2} << 30;
  const GpuSharers sharers = request.sharers();
  const uint64_t elsewhere = request.held_elsewhere();
  const bool is_much = elsewhere > std::max(kMoreThanContext, request.device.total_bytes / 10);
  if (!request.was_gpu_full() || request.device.shares_host_memory) return;
  if (is_much) verdict.because("Other processes held about {} of the GPU.", bytes_text(elsewhere));
  if (is_much || sharers.are_known()) sharers.advise(elsewhere, false, verdict);
}

// The framework gave up, and the shim saw what its pool held.
Verdict from_inside(const FailedRequest& request) {
  using Kind = PoolBudget::Kind;
  const DeviceMemory& device = request.device;
  const PoolBudget budget(request);
  // JAX has freed what else its computation had been given, which may be all that the holes are.
  const bool may_be_holes = budget.kind == Kind::kFragmentation && !budget.pool.is_pytorch();
  const bool is_sure = !may_be_holes && budget.pool.age_ns == 0 &&
                       budget.pool.census != format::Census::kCutShort &&
                       request.grown_pool() == nullptr;
  Verdict verdict(Cause::kOutOfMemory, is_sure ? kCertain : kLikely,
                  "GPU {} ran out of memory: {}.", device.device, pool_summary(budget));
  verdict.kind = kind_id(budget.kind);
  if (budget.kind == Kind::kUnknown && !rise_text(device).empty()) verdict.kind = "leak";
  const bool is_only_the_cap =
      budget.is_capped && (budget.kind == Kind::kUnknown ||
                           (budget.kind == Kind::kOversizedRequest && !request.was_gpu_full()));
  if (is_only_the_cap) verdict.kind = "pool-cap";
  const auto raise_cap = [&](const char* lead) {
    verdict.advise("{} {}'s own memory limit of {}{}: the GPU has {}.", lead, budget.pool.name(),
                   bytes_text(budget.capacity), name_of_cap(request),
                   bytes_text(device.total_bytes));
  };
  if (is_only_the_cap) raise_cap("Raise");
  advise_on_pool(request.facts, budget, verdict);
  if (budget.is_capped && !is_only_the_cap && budget.kind != Kind::kLeak &&
      budget.asked < device.total_bytes) {
    raise_cap("Or raise");
  }
  request.describe(verdict);
  mention_others(request, verdict);
  return verdict;
}

// The driver was never asked, and had room.
Verdict capped_pool(const FailedRequest& request) {
  const DeviceMemory& device = request.device;
  Verdict verdict(Cause::kOutOfMemory, kLikely,
                  "GPU {} ran out of memory at the framework's own limit: {}, and this process had "
                  "held at most {} of the GPU's {}.",
                  device.device, request.text(), bytes_text(request.held()),
                  bytes_text(device.total_bytes));
  verdict.kind = "pool-cap";
  verdict.advise("Raise the framework's memory limit{}, or use a smaller batch or model.",
                 name_of_cap(request));
  request.describe(verdict);
  if (device.limit_bytes != 0) {
    verdict.because(
        "GPUSHIM_LIMIT blocked no allocation, but it made the framework see the GPU's size as {}.",
        bytes_text(device.limit_bytes));
  }
  return verdict;
}

const Rule kRule([](const Case& facts) -> Proposal {
  const std::optional<FailedRequest> request = find_failed_request(facts);
  if (!request) return {};
  const DeviceMemory& device = request->device;
  if (request->has_pool()) return from_inside(*request);
  const bool is_full = has_filled_gpu(*request);
  if (!is_full && request->error != nullptr) return {};
  const bool was_never_refused =
      facts.process.has_every_error &&
      std::ranges::none_of(facts.process.errors, [](const Error& each) {
        return each.code == kOutOfMemory && each.request().refusal != format::Refusal::kStrict;
      });
  if (!is_full && was_never_refused && !request->was_gpu_full()) return capped_pool(*request);

  const bool is_too_large = request->bytes > device.total_bytes;
  // A pool that the shim made grow might have fitted otherwise.
  const bool is_proven = request->bytes != 0 && request->moment == Moment::kFailure &&
                         request->free_bytes && !request->is_for_handle() &&
                         request->grown_pool() == nullptr;
  Verdict verdict(Cause::kOutOfMemory, is_too_large || is_proven ? kCertain : kLikely,
                  "GPU {} ran out of memory: {}, and this process {} {} of its {}.", device.device,
                  request->text(),
                  request->moment == Moment::kFailure ? "held" : "had held at most",
                  bytes_text(request->held()), bytes_text(device.total_bytes));
  verdict.kind = is_too_large ? "oversized-request" : rise_text(device).empty() ? "" : "leak";
  verdict.advise("{}", is_too_large
                           ? "Check the tensor shapes at the line that failed: that one allocation "
                             "is larger than the whole GPU."
                           : "Use a smaller batch or model, or free what is no longer needed.");
  request->describe(verdict);
  mention_others(*request, verdict);
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
