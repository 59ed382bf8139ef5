#include "tools/diagnosis/rules/unloadable_code.h"

namespace gpushim::rules {
namespace {

std::optional<Version> ptx_of(const UnloadableCode& code) {
  Version newest;
  for (const auto& target : code.image.targets)
    newest = std::max(newest, {target.ptx_major, target.ptx_minor});
  return newest.major != 0 ? std::optional(newest) : std::nullopt;
}

const Rule kRule([](const Case& facts) -> Proposal {
  const Version driver = cuda_version(facts.process.driver_version);
  const std::optional<Version> limit = newest_ptx_of(driver);
  auto code = find_unloadable_code(facts, kUnsupportedPtxVersion, Topic::kPtxTooNew);
  if (!code) {
    // Old drivers say only that the PTX is invalid, as they do when it is.
    code = find_unloadable_code(facts, kInvalidPtx, Topic::kPtxInvalid);
    if (!code || !limit || ptx_of(*code) <= limit) return {};
  }
  const std::optional<Version> ptx = ptx_of(*code);
  Verdict verdict(Cause::kPtxTooNew, code->confidence,
                  "The NVIDIA driver is too old to compile the GPU code (PTX) in {}, which was "
                  "built with a newer CUDA.",
                  code->subject());
  if (limit && ptx > limit) {
    verdict.because("The PTX is version {}, and a driver for CUDA {} supports up to {}.",
                    ptx->text(), driver.text(), limit->text());
  }
  code->describe(facts, verdict);
  cite_driver(facts, verdict);
  const std::optional<Version> cuda = ptx > limit ? first_cuda_for_ptx(*ptx) : std::nullopt;
  const std::optional<uint32_t> branch = cuda ? driver_branch_of(*cuda) : std::nullopt;
  verdict.advise(
      "Upgrade the driver{}, or build with {}. Compiling for this GPU's exact architecture also "
      "avoids PTX.",
      branch ? fmt::format(" to {} or later", *branch) : "",
      driver.major != 0 ? "CUDA " + driver.text() + " or older" : "an older CUDA");
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
