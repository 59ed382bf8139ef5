#include "tools/diagnosis/rules/failed_request.h"
#include "tools/diagnosis/rules/gpu_sharers.h"

namespace gpushim::rules {
namespace {

Proposal ran_out(const FailedRequest& request) {
  // An integrated GPU counts all that the host uses as taken.
  if (!request.was_gpu_full() || request.device.shares_host_memory) return {};
  const DeviceMemory& device = request.device;
  const GpuSharers sharers = request.sharers();
  const uint64_t elsewhere = request.held_elsewhere();
  const bool would_have_fitted = request.bytes <= *request.free_bytes + elsewhere;
  // Ranks that were all put on one GPU each hold about as much.
  const bool is_jobs_own = sharers.relatives_bytes() > elsewhere / 2;
  if (!would_have_fitted || (elsewhere <= request.held() && !is_jobs_own) ||
      elsewhere < device.total_bytes / 4) {
    return {};
  }
  Verdict verdict(Cause::kOtherProcess, sharers.are_known() ? kCertain : kLikely,
                  "GPU {} ran out of memory because other processes held {} of its {}: {}.",
                  device.device, bytes_text(elsewhere), bytes_text(device.total_bytes),
                  request.text());
  sharers.advise(elsewhere, true, verdict);
  request.describe(verdict);
  verdict.because("This process held {}.", bytes_text(request.held()));
  return verdict;
}

// Servers check what is free before they start, and no call fails.
Proposal gave_up_after_asking(const Case& facts, const DeviceMemory& device) {
  constexpr uint64_t kSoon = 10 * kOneSecond;
  const Process& process = facts.process;
  if (!device.free_query || device.shares_host_memory || process.failure) return {};
  const FreeQuery& query = *device.free_query;
  const format::Time asked = process.began + query.gpu.elapsed_ns;
  const GpuSharers sharers(facts, device, asked, query.users);
  const uint64_t elsewhere = saturating_sub(
      query.gpu.unattributed_bytes, saturating_sub(sharers.own_bytes(), query.gpu.live_bytes));
  const bool has_gone_on =
      process.activity.last_launch > asked ||
      (!device.series.empty() && device.series.back().elapsed_ns > query.gpu.elapsed_ns &&
       device.series.back().highest_bytes > query.gpu.live_bytes);
  const bool says_so = facts.exceptions.is_about(Topic::kTooLittleFree);
  const bool is_silent = facts.exceptions.empty() && facts.symptom.kind == Symptom::Kind::kExit;
  // Less may be only this process's own context and code.
  const uint64_t least = sharers.are_known() ? device.total_bytes / 20 : device.total_bytes / 8;
  if (has_gone_on || elapsed(asked, facts.symptom.time) > kSoon || !(says_so || is_silent) ||
      elsewhere < least || elsewhere <= query.gpu.live_bytes) {
    return {};
  }
  Verdict verdict(
      Cause::kOtherProcess, says_so ? kLikely : kPossible,
      "Other processes held {} of GPU {}'s {}. The program found only {} free, and stopped.",
      bytes_text(elsewhere), device.device, bytes_text(device.total_bytes),
      bytes_text(query.gpu.free_bytes));
  if (says_so) {
    verdict.because("It checked the free memory{}, and then raised {}", process.at(query.stack),
                    facts.exceptions.most_telling().headline());
  } else {
    verdict.stack = query.stack;
  }
  sharers.describe(verdict);
  sharers.advise(elsewhere, true, verdict);
  verdict.advise("Or have the program ask for at most {}% of the GPU.",
                 query.gpu.free_bytes / std::max<uint64_t>(device.total_bytes / 100, 1));
  return verdict;
}

const Rule kRule([](const Case& facts) -> Proposal {
  if (const std::optional<FailedRequest> request = find_failed_request(facts)) {
    return ran_out(*request);
  }
  for (const DeviceMemory& device : facts.process.memory.devices) {
    Proposal proposal = facts.symptom.gave_up() ? gave_up_after_asking(facts, device) : Proposal();
    if (proposal) return proposal;
  }
  return {};
});

}  // namespace
}  // namespace gpushim::rules
