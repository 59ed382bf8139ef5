#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {

std::optional<Verdict> pinned_host_memory(const Case& facts) {
  const Error* error = facts.fatal_driver_error();
  if (error == nullptr || error->code != kOutOfMemory ||
      error->record.kind != format::EventKind::kAllocate ||
      error->record.detail.memory.device != format::kPinnedHost) {
    return std::nullopt;
  }
  const Process& process = facts.process;
  const DeviceMemory& pinned = process.memory.pinned_host;
  Verdict verdict{
      "pinned-host-memory",
      Confidence::kCertain,
      fmt::format("The host's memory could not be pinned: {} asked for {}, with {} pinned already.",
                  error->call, bytes_text(error->record.detail.memory.bytes),
                  bytes_text(pinned.bytes_at(pinned.failure ? Moment::kFailure : Moment::kEnd))),
      {error->text() + "."},
      {"Not the GPU's memory, although the error has the same name."}};
  if (pinned.failure && pinned.failure->host_total_bytes != 0) {
    verdict.evidence.push_back(fmt::format("The host had {} of its {} available.",
                                           bytes_text(pinned.failure->host_available_bytes),
                                           bytes_text(pinned.failure->host_total_bytes)));
  }
  if (contains(process.driver_path, "/wsl/")) {
    verdict.evidence.emplace_back("This is WSL, which allows little pinned memory.");
  }
  verdict.advice.push_back(
      {"Turn pinning off (in PyTorch, pin_memory=False), or pin less: fewer workers, or a smaller "
       "prefetch."});
  return verdict;
}

}  // namespace gpushim::rules
