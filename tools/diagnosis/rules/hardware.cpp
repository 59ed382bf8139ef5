#include <fmt/core.h>

#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

struct Defect {
  int32_t code;
  const char* what;
  Confidence confidence;
  // What cuda.h gives as the code's other meaning.
  const char* alternative;
};

constexpr Defect kDefects[] = {
    {214, "met an error in its memory that ECC could not correct", Confidence::kCertain, nullptr},
    {220, "met an error on NVLink that could not be corrected", Confidence::kCertain, nullptr},
    {226, "met an error that the hardware contained", Confidence::kLikely,
     "A kernel's invalid access to another GPU's memory over NVLink gives this error too."},
    {911, "was told of an error by a device that it shares memory with", Confidence::kLikely,
     "The fault lies in that other device, or in its driver."},
};

}  // namespace

std::optional<Verdict> hardware(const Case& facts) {
  const Error* error = facts.fatal_driver_error();
  if (error == nullptr) return std::nullopt;
  for (const Defect& defect : kDefects) {
    if (defect.code != error->code) continue;
    const Process& process = facts.process;
    Verdict verdict{"hardware", defect.confidence,
                    fmt::format("{} {}: {}.", error->device ? gpu_text(error->device) : "A GPU",
                                defect.what, error->label())};
    const Gpu* gpu = process.evidence.gpu(error->device);
    if (gpu != nullptr) {
      verdict.evidence.push_back(fmt::format(
          "It is the {} at PCI address {}{}, {}. nvidia-smi may give it another number.", gpu->name,
          gpu->pci_address, process.host.empty() ? "" : " on " + process.host, gpu->uuid));
    }
    if (defect.alternative != nullptr) {
      verdict.evidence.emplace_back(defect.alternative);
    } else {
      verdict.ruled_out.emplace_back("Not the program: no kernel can cause this error.");
    }
    verdict.advice = {{"See what the kernel's driver logged:", "dmesg -T | grep -i xid"},
                      {"Reset the GPU once it is idle, and have it replaced if the error returns:",
                       "sudo nvidia-smi --gpu-reset" +
                           (gpu != nullptr && !gpu->uuid.empty() ? " -i " + gpu->uuid : "")}};
    return verdict;
  }
  return std::nullopt;
}

}  // namespace gpushim::rules
