#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  const Error* error = facts.symptom.driver_error;
  if (facts.symptom.code() != kOutOfMemory || error->request().device != format::kPinnedHost)
    return {};
  const DeviceMemory& pinned = facts.process.memory.pinned_host;
  Verdict verdict(
      Cause::kPinnedHostMemory, kCertain,
      "Allocating pinned (page-locked) CPU RAM failed: {} asked for {}, with {} pinned already.",
      error->call, bytes_text(error->request().bytes),
      bytes_text(pinned.bytes_at(pinned.failure ? Moment::kFailure : Moment::kEnd)));
  verdict.because("{}.", error->text());
  if (pinned.failure && pinned.failure->host_total_bytes != 0) {
    verdict.because("The host had {} of its {} of RAM available.",
                    bytes_text(pinned.failure->host_available_bytes),
                    bytes_text(pinned.failure->host_total_bytes));
  }
  if (contains(facts.process.driver_path, "/wsl/"))
    verdict.because("This is WSL, which allows little pinned memory.");
  verdict.rule_out("Not GPU memory, although CUDA calls this \"out of memory\" too.");
  verdict.advise(
      "Turn pinning off (in PyTorch, pin_memory=False), or pin less: lower num_workers or "
      "prefetch_factor.");
  return verdict;
});

}  // namespace gpushim::rules
