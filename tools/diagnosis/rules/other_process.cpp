#include "tools/diagnosis/rules/failed_request.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  const std::optional<FailedRequest> request = find_failed_request(facts);
  // An integrated GPU counts all that the host uses as taken.
  if (!request || !request->was_gpu_full() || request->device.shares_host_memory) return {};
  const DeviceMemory& device = request->device;
  uint64_t own = request->held();
  std::vector<std::string> others;
  // In a container the list has the host's ids, so this process may be in it under another.
  bool is_told_apart = false;
  for (const DeviceUser& user :
       device.failure ? device.failure->users : std::vector<DeviceUser>{}) {
    is_told_apart |= user.pid == facts.process.pid || !user.name.empty();
    // The driver's own figure has the contexts and code too.
    if (user.pid == facts.process.pid) own = std::max(own, user.bytes);
    if (user.pid == facts.process.pid) continue;
    others.push_back(fmt::format("pid {}{}{}", user.pid,
                                 user.name.empty() ? "" : " (" + user.name + ")",
                                 user.bytes == 0 ? "" : " with " + bytes_text(user.bytes)));
  }
  const uint64_t elsewhere =
      saturating_sub(saturating_sub(device.total_bytes, *request->free_bytes), own);
  const bool would_have_fitted = request->bytes <= *request->free_bytes + elsewhere;
  if (!would_have_fitted || elsewhere <= request->held() || elsewhere < device.total_bytes / 4)
    return {};

  Verdict verdict(Cause::kOtherProcess, is_told_apart && !others.empty() ? kCertain : kLikely,
                  "GPU {} was full of other processes' memory, {} of its {}: {}.", device.device,
                  bytes_text(elsewhere), bytes_text(device.total_bytes), request->text());
  verdict.suggest(
      "Stop them, or choose another GPU with CUDA_VISIBLE_DEVICES. To see who is there now:",
      "nvidia-smi");
  request->describe(verdict);
  if (!others.empty())
    verdict.because("On the GPU{}: {}.", is_told_apart ? "" : ", perhaps with this process",
                    joined(others, ", "));
  verdict.rule_out("Not this process, which held {}.", bytes_text(request->held()));
  return verdict;
});

}  // namespace gpushim::rules
