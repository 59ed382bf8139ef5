#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {
namespace {

struct Defect {
  int32_t code;
  const char* what;
  // What cuda.h gives as the code's other meaning, if any.
  const char* doubt;
};

constexpr Defect kDefects[] = {
    {214, "met an error in its memory that ECC could not correct", nullptr},
    {220, "met an error on NVLink that could not be corrected", nullptr},
    {226, "met an error that the hardware contained",
     "A kernel's invalid access to another GPU's memory over NVLink gives this error too."},
    {911, "was told of an error by a device that it shares memory with",
     "The fault lies in that other device, or in its driver."},
};

const Rule kRule([](const Case& facts) -> Proposal {
  const Defect* defect = std::ranges::find(kDefects, facts.symptom.code(), &Defect::code);
  if (defect == std::end(kDefects)) return {};
  const Error& error = *facts.symptom.driver_error;
  const std::string& host = facts.process.host;
  Verdict verdict(Cause::kHardware, defect->doubt != nullptr ? kLikely : kCertain, "{} {}: {}.",
                  error.device ? gpu_text(error.device) : "A GPU", defect->what, error.label());
  const Gpu* gpu = facts.evidence.gpu(error.device);
  if (gpu != nullptr) {
    verdict.because("It is the {} at PCI address {}{}, {}. nvidia-smi may give it another number.",
                    gpu->name, gpu->pci_address, host.empty() ? "" : " on " + host, gpu->uuid);
  }
  if (defect->doubt != nullptr) verdict.evidence.emplace_back(defect->doubt);
  if (defect->doubt == nullptr)
    verdict.rule_out("Not the program: no kernel can cause this error.");
  suggest_kernel_log(facts, "See what the kernel's driver logged:", "xid", verdict);
  verdict.suggest(
      "Reset the GPU once it is idle, and have it replaced if the error returns:",
      fmt::format("{}nvidia-smi --gpu-reset{}", facts.process.ran_on_windows ? "" : "sudo ",
                  gpu != nullptr && !gpu->uuid.empty() ? " -i " + gpu->uuid : ""));
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
