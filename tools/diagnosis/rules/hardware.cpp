#include "tools/diagnosis/rules/host.h"
#include "tools/trace/error_table.h"

namespace gpushim::rules {
namespace {

struct Defect {
  int32_t code;
  const char* what;
  // What cuda.h gives as the code's other meaning, if any.
  const char* doubt;
};

constexpr Defect kDefects[] = {
    {214, "had an uncorrectable ECC error in its memory, which is a hardware fault", nullptr},
    {220, "had an uncorrectable NVLink error, which is a hardware fault", nullptr},
    {226, "stopped the job's work after an error, probably in its hardware",
     "A kernel's invalid access to another GPU's memory over NVLink gives this error too."},
    {911, "got an error from another device that it shares memory with",
     "The fault lies in that other device, or in its driver."},
};

void cite_gpu(const Case& facts, const Gpu& gpu, Verdict& verdict) {
  const std::string& host = facts.process.host;
  verdict.because(
      "The GPU is the {} at PCI address {}{}, {}. nvidia-smi may number it differently.", gpu.name,
      gpu.pci_address, host.empty() ? "" : " on " + host, gpu.uuid);
}

// The log is the whole host's, so an Xid counts only for the GPU that failed, or if none would
// start.
const Rule kByXid([](const Case& facts) -> Proposal {
  const Symptom& symptom = facts.symptom;
  const Error* error = symptom.driver_error;
  const bool is_about_gpu = error != nullptr || facts.exceptions.relevance() >= Relevance::kNamed;
  if (!is_about_gpu || symptom.code() == kOutOfMemory || symptom.code() == kDeviceAssert) return {};
  const Gpu* gpu =
      facts.evidence.gpu(error != nullptr && error->device ? error->device : facts.process.gpu);
  const bool would_none_start =
      error != nullptr && error->call == "cuInit" && !facts.evidence.visible_devices;
  for (const HostFact& xid : facts.evidence.host) {
    const bool is_its = gpu != nullptr && !xid.subject.empty() &&
                        contains(in_lower_case(gpu->pci_address), xid.subject);
    if (xid.name != fact::kXid || elapsed(xid.time, symptom.time) > kOneSecond ||
        (!is_its && !would_none_start))
      continue;
    const KnownError* known = known_library_status("xid", static_cast<int32_t>(xid.number));
    if (known == nullptr || known->cause != Cause::kHardware) continue;
    Verdict verdict(Cause::kHardware, symptom.is_fault() ? kCertain : kLikely, "{}",
                    known->meaning);
    verdict.kind = "xid";
    verdict.because("The system log (dmesg) has: {}", clipped(xid.text, 200));
    if (is_its) cite_gpu(facts, *gpu, verdict);
    if (error != nullptr) verdict.because("That is why {}.", error->text());
    verdict.advise("{}", known->next_step);
    return verdict;
  }
  return {};
});

const Rule kRule([](const Case& facts) -> Proposal {
  const Defect* defect = std::ranges::find(kDefects, facts.symptom.code(), &Defect::code);
  if (defect == std::end(kDefects)) return {};
  const Error& error = *facts.symptom.driver_error;
  Verdict verdict(Cause::kHardware, defect->doubt != nullptr ? kLikely : kCertain, "{} {}: {}.",
                  error.device ? gpu_text(error.device) : "A GPU", defect->what, error.label());
  const Gpu* gpu = facts.evidence.gpu(error.device);
  if (gpu != nullptr) cite_gpu(facts, *gpu, verdict);
  if (defect->doubt != nullptr) verdict.evidence.emplace_back(defect->doubt);
  if (defect->doubt == nullptr)
    verdict.rule_out("Not a bug in your code: no CUDA kernel can cause this error.");

  verdict.suggest(
      "Run the job on another GPU. Reset this one once it is idle, and have it replaced if the "
      "error returns:",
      fmt::format("{}nvidia-smi --gpu-reset{}", facts.process.ran_on_windows ? "" : "sudo ",
                  gpu != nullptr && !gpu->uuid.empty() ? " -i " + gpu->uuid : ""));
  suggest_kernel_log(
      facts, "See the driver's own error reports (Xid lines) in the system log:", "xid", verdict);
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
