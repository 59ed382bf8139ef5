#include "tools/diagnosis/rules/host.h"

namespace gpushim::rules {
namespace {

// A batch or a ring of NCCL's is far smaller.
constexpr uint64_t kSmallShm = uint64_t{2} << 30;
constexpr int32_t kBusError = 7;

// Touching a page of /dev/shm that has no room raises SIGBUS, and only the parent has words for it.
bool has_bus_error(const Case& facts) {
  const bool has_died_of_it =
      facts.ending.kind == Ending::Kind::kSignalled && facts.ending.code == kBusError;
  const Process* parent = facts.member.parent;
  return (has_died_of_it &&
          ((parent != nullptr && parent->ending.exceptions.is_about(Topic::kLostWorker)) ||
           host_of(facts).number(fact::kShmBytes).value_or(UINT64_MAX) < kSmallShm)) ||
         std::ranges::any_of(facts.exceptions,
                             [](auto& it) { return it.says("DataLoader worker ... Bus error"); });
}

const Rule kRule([](const Case& facts) -> Proposal {
  const bool is_said = facts.exceptions.is_about(Topic::kSharedMemoryFull);
  if (!facts.symptom.gave_up() || (!is_said && !has_bus_error(facts))) return {};
  Verdict verdict(Cause::kDevShmFull, kLikely,
                  "The job ran out of shared memory (/dev/shm), which DataLoader workers and NCCL "
                  "use to pass data between processes.");
  if (facts.exceptions.empty()) {
    verdict.because(
        "The process died of a bus error (SIGBUS), which writing to a full /dev/shm causes.");
  } else {
    verdict.because("The framework said: {}", facts.exceptions.most_telling().headline());
  }
  const std::optional<uint64_t> size = host_of(facts).number(fact::kShmBytes);
  const uint64_t free = host_of(facts).number(fact::kShmFreeBytes).value_or(0);
  if (size)
    verdict.because("The size of /dev/shm is {}, and {} was free just after the failure.",
                    bytes_text(*size), bytes_text(free));
  if (size && *size < kSmallShm && is_said) verdict.confidence = kCertain;
  if (size && *size >= kSmallShm && free < *size / 2) {
    verdict.suggest(
        "See what fills /dev/shm, and delete any files that your crashed jobs left there:",
        "ls -lhS /dev/shm");
  } else if (size && *size >= kSmallShm) {
    if (!is_said) verdict.confidence = kPossible;
    verdict.summary =
        "The job could not use shared memory (/dev/shm), through which DataLoader workers and NCCL "
        "pass data between processes. It was mostly free just afterwards.";
    verdict.advise(
        "Run `df -h /dev/shm` while the job runs. If it fills up, lower any DataLoader's "
        "num_workers "
        "or prefetch_factor. If not, something deleted the job's files there: many Linux hosts do "
        "when you log out, unless RemoveIPC=no is in /etc/systemd/logind.conf.");
  }
  if (size >= kSmallShm) {
    verdict.advise(
        "To make /dev/shm larger, use `--shm-size` in Docker, or raise the sizeLimit of its volume "
        "in "
        "Kubernetes.");
  } else {
    advise_larger_shm(facts, verdict);
  }
  if (!size) verdict.suggest("Check the size of /dev/shm where the job runs:", "df -h /dev/shm");
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
