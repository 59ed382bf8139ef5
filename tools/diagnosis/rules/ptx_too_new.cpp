#include <fmt/core.h>

#include <algorithm>

#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/unloadable_code.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

std::optional<Version> ptx_of(const UnloadableCode& code) {
  std::optional<Version> newest;
  for (const format::ImageTarget& target : code.targets) {
    if (target.ptx_major != 0) {
      newest = std::max(newest.value_or(Version{}), Version{target.ptx_major, target.ptx_minor});
    }
  }
  return newest;
}

}  // namespace

std::optional<Verdict> ptx_too_new(const Case& facts) {
  const Process& process = facts.process;
  const Version driver = cuda_version(process.driver_version);
  const std::optional<Version> limit = newest_ptx_of(driver);
  auto code =
      find_unloadable_code(facts, kUnsupportedPtxVersion, "compiled with an unsupported toolchain");
  if (!code) {
    // Old drivers say only that the PTX is invalid, as they do when it is.
    code = find_unloadable_code(facts, kInvalidPtx, "a PTX JIT compilation failed");
    if (!code || !limit || ptx_of(*code) <= limit) return std::nullopt;
  }
  const std::optional<Version> ptx = ptx_of(*code);
  Verdict verdict{
      "ptx-too-new", code->confidence,
      fmt::format("The PTX in {} is newer than the driver can compile.", code->subject()),
      code->evidence(facts)};
  if (limit && ptx > limit) {
    verdict.evidence.insert(
        verdict.evidence.begin(),
        fmt::format("It is version {}, and a driver for CUDA {} takes up to {}.", ptx->text(),
                    driver.text(), limit->text()));
  }
  append(verdict.evidence, driver_evidence(process));
  const std::optional<Version> cuda = ptx > limit ? first_cuda_for_ptx(*ptx) : std::nullopt;
  const std::optional<uint32_t> branch = cuda ? driver_branch_of(*cuda) : std::nullopt;
  verdict.advice.push_back({fmt::format(
      "Upgrade the driver{}, or build with {}. Machine code for this GPU needs no PTX.",
      branch ? fmt::format(" to {} or later", *branch) : "",
      process.driver_version != 0 ? fmt::format("CUDA {} or older", driver.text())
                                  : "an older CUDA")});
  return verdict;
}

}  // namespace gpushim::rules
