#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/unloadable_code.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

std::string targets_text(const std::vector<format::ImageTarget>& targets) {
  std::vector<std::string> machine_code;
  std::vector<std::string> ptx;
  for (const format::ImageTarget& target : targets) {
    if (target.ptx_major == 0) {
      machine_code.push_back(fmt::format("sm_{}", target.architecture));
    } else {
      ptx.push_back(fmt::format("compute_{}", target.architecture));
    }
  }
  const auto list = [](const char* kind, const std::vector<std::string>& names) {
    return names.empty() ? fmt::format("no {}", kind)
                         : fmt::format("{} for {}", kind, joined(names, ", "));
  };
  return fmt::format("It has {}, and {}.", list("machine code", machine_code), list("PTX", ptx));
}

std::string remedy(const UnloadableCode& code, Version capability) {
  const uint32_t architecture = capability.major * 10 + capability.minor;
  const Card* card = find_card(capability);
  const bool is_card_older =
      !code.targets.empty() &&
      std::all_of(code.targets.begin(), code.targets.end(), [&](const format::ImageTarget& target) {
        return target.architecture > architecture;
      });
  std::string release;
  if (card != nullptr && is_card_older && card->dropped_by_cuda) {
    release = fmt::format(", with a CUDA older than {}", card->dropped_by_cuda->text());
  } else if (card != nullptr && !is_card_older) {
    release = fmt::format(", which takes CUDA {} or later", card->first_cuda.text());
  }
  return fmt::format(
      "Install or make a build for sm_{0}{1}: nvcc takes -arch=sm_{0}, and PyTorch's extensions "
      "TORCH_CUDA_ARCH_LIST={2}.",
      architecture, release, capability.text());
}

}  // namespace

std::optional<Verdict> no_kernel_image(const Case& facts) {
  const auto code = find_unloadable_code(facts, kNoBinaryForGpu, "no kernel image is available");
  if (!code) return std::nullopt;
  const std::optional<int32_t> device = code->error != nullptr ? code->error->device : std::nullopt;
  const Gpu* gpu = facts.process.evidence.gpu(device);
  Verdict verdict{"no-kernel-image",
                  code->confidence,
                  fmt::format("Nothing in {} was compiled for {}.", code->subject(),
                              card_text(facts.process, device)),
                  code->evidence(facts),
                  {"Not the driver: a newer one would not help."}};
  if (!code->targets.empty())
    verdict.evidence.insert(verdict.evidence.begin(), targets_text(code->targets));
  verdict.advice.push_back({gpu != nullptr
                                ? remedy(*code, capability_of(*gpu))
                                : "Install or make a build for this GPU's architecture."});
  return verdict;
}

}  // namespace gpushim::rules
