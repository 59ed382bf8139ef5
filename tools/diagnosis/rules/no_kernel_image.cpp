#include "tools/diagnosis/rules/unloadable_code.h"

namespace gpushim::rules {
namespace {

std::string targets_text(const Image& image, bool is_ptx) {
  std::vector<std::string> names;
  for (const format::ImageTarget& target : image.targets) {
    if ((target.ptx_major != 0) != is_ptx) continue;
    names.push_back(fmt::format("{}_{}", is_ptx ? "compute" : "sm", target.architecture));
  }
  const std::string kind = is_ptx ? "PTX" : "machine code";
  return names.empty() ? "no " + kind : kind + " for " + joined(names, ", ");
}

std::string remedy(const Image& image, Version capability) {
  const uint32_t number = capability.major * 10 + capability.minor;
  const Architecture* known = find_architecture(capability);
  const bool is_gpu_older =
      !image.targets.empty() &&
      std::ranges::all_of(image.targets, [&](auto& it) { return it.architecture > number; });
  std::string release;
  if (known != nullptr && !is_gpu_older) {
    release = ", which needs CUDA " + known->first_cuda.text() + " or later";
  } else if (known != nullptr && known->dropped_by_cuda) {
    release = ", with a CUDA older than " + known->dropped_by_cuda->text();
  }
  return fmt::format(
      "sm_{0}{1}. To compile one, pass -arch=sm_{0} to nvcc, or set TORCH_CUDA_ARCH_LIST={2} for a "
      "PyTorch extension",
      number, release, capability.text());
}

// Nobody compiles PyTorch to mend this, and its wheels are chosen by their version of CUDA.
void advise_other_pytorch(const Case& facts, const Image& image, Version capability,
                          Verdict& verdict) {
  const bool is_its_own =
      contains(image.owner, "/torch/lib/") || contains(image.owner, "\\torch\\lib\\");
  const bool may_be_its_own = image.owner.empty() || common::library_family(image.owner) != nullptr;
  const Architecture* known = find_architecture(capability);
  if (known == nullptr || !(is_its_own || (may_be_its_own && facts.evidence.has_pytorch))) return;
  verdict.advise(
      "{} PyTorch with a build that has this GPU in `torch.cuda.get_arch_list()`. It must be for "
      "CUDA {} or later{}.",
      is_its_own ? "Replace" : "Unless the failing call is in a compiled extension, replace",
      known->first_cuda.text(),
      known->dropped_by_cuda ? ", and older than " + known->dropped_by_cuda->text() : "");
}

const Rule kRule([](const Case& facts) -> Proposal {
  const auto code = find_unloadable_code(facts, kNoBinaryForGpu, Topic::kNoKernelImage);
  if (!code) return {};
  const std::optional<int32_t> device = code->error != nullptr ? code->error->device : std::nullopt;
  const Gpu* gpu = facts.evidence.gpu(device);
  const Image& image = code->image;
  Verdict verdict(Cause::kNoKernelImage, code->confidence, "Nothing in {} was compiled for {}.",
                  code->subject(), model_text(facts, device));
  if (!image.targets.empty())
    verdict.because("It contains {}, and {}.", targets_text(image, false),
                    targets_text(image, true));
  code->describe(facts, verdict);
  verdict.rule_out("Not the driver: a newer one would not help.");
  if (gpu != nullptr) advise_other_pytorch(facts, image, gpu->capability, verdict);
  verdict.advise("Install a build for {}.",
                 gpu != nullptr ? remedy(image, gpu->capability) : "this GPU's architecture");
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
