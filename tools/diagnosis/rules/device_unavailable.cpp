#include "tools/diagnosis/rules/host.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/trace/error_table.h"

namespace gpushim::rules {
namespace {

constexpr int32_t kUnavailable = 46;
constexpr int32_t kNotLicensed = 102;

// Another of the job's processes that had a context on that GPU by then.
const Process* holder_in_job(const Case& facts, const Gpu& gpu) {
  for (const Member& member : facts.job.members()) {
    const Process& other = member.process;
    const std::optional<format::ContextRecord>& context = other.evidence.first_context;
    const Gpu* its = context ? other.evidence.gpu(context->device) : nullptr;
    if (&other != &facts.process && other.host == facts.process.host && its != nullptr &&
        its->uuid == gpu.uuid && context->created < facts.symptom.time &&
        other.ending.time > facts.symptom.time) {
      return &other;
    }
  }
  return nullptr;
}

Verdict by_compute_mode(const Case& facts, const Gpu& gpu) {
  const bool is_exclusive = gpu.record.compute_mode == kExclusiveMode;
  Verdict verdict(Cause("device-unavailable"), kCertain, "GPU {} {}.", gpu.record.ordinal,
                  is_exclusive ? "is in exclusive compute mode, which allows one process at a "
                                 "time, and another process is using it"
                               : "is in prohibited compute mode, so no process may use it");
  cite_error(facts, verdict);
  if (!is_exclusive) {
    verdict.kind = "prohibited";
  } else if (const Process* holder = holder_in_job(facts, gpu)) {
    verdict.kind = "exclusive";
    verdict.because("Another process of this job, {} (pid {}), had started using that GPU{}.",
                    holder->name(), holder->pid,
                    holder->at(holder->evidence.first_init.value_or(Stack{})));
    verdict.advise(
        "Assign each process its own GPU before it creates any tensor, and do not use the GPU in "
        "the parent process or in DataLoader workers.");
  } else {
    verdict.kind = "exclusive";
    verdict.suggest(
        "See which process is using the GPU, and choose a free one with CUDA_VISIBLE_DEVICES:",
        "nvidia-smi");
  }
  verdict.suggest(is_exclusive ? "Or let processes share the GPU:"
                               : "Put the GPU back in its default compute mode:",
                  "sudo nvidia-smi -c DEFAULT" + (gpu.uuid.empty() ? "" : " -i " + gpu.uuid));
  return verdict;
}

const Rule kRule([](const Case& facts) -> Proposal {
  const int32_t code = facts.symptom.code();
  const std::optional<uint64_t> asked = facts.evidence.host.number(fact::kAskedDevice);
  const Gpu* gpu = facts.evidence.gpu(asked ? std::optional<int32_t>(*asked) : std::nullopt);
  // Older drivers call a GPU that is taken invalid.
  const bool was_refused = code == kUnavailable || (code == kInvalidDevice && asked);
  if (was_refused && gpu != nullptr && gpu->record.compute_mode >= kProhibitedMode)
    return by_compute_mode(facts, *gpu);

  const KnownError* known = known_cuda_error(code);
  if (known == nullptr || known->cause != "device-unavailable") return {};
  Verdict verdict(Cause("device-unavailable"), kCertain, "{}", known->meaning);
  cite_error(facts, verdict);
  if (code == kUnavailable) {
    verdict.confidence = kLikely;
    verdict.summary =
        "The GPU is busy or unavailable. It may need a reset after an earlier error, or be a "
        "virtual GPU with no licence.";
    if (gpu != nullptr)
      verdict.rule_out("Not exclusive compute mode: GPU {} allows any number of processes.",
                       gpu->record.ordinal);
    verdict.suggest("Check whether the GPU shows an error, or is full of other processes:",
                    "nvidia-smi");
    suggest_kernel_log(facts,
                       "Look for GPU errors (lines with \"Xid\") in the system log, and then reset "
                       "the GPU or reboot:",
                       "nvrm", verdict);
    return verdict;
  }
  verdict.kind = "mps";
  if (code == kNotLicensed) verdict.kind = "licence";
  const std::string pipes = facts.process.variable("CUDA_MPS_PIPE_DIRECTORY");
  if (code != kNotLicensed) {
    verdict.because("The process looks for MPS, the Multi-Process Service, in {}.",
                    pipes.empty() ? "/tmp/nvidia-mps" : pipes + ", from CUDA_MPS_PIPE_DIRECTORY");
  }
  verdict.advise("{}", known->next_step);
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
