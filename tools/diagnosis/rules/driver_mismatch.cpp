#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {

std::optional<Verdict> driver_mismatch(const Case& facts) {
  const Error* error = facts.fatal_driver_error();
  if (error == nullptr || (error->code != kDriverMismatch && error->code != kCompatNotSupported)) {
    return std::nullopt;
  }
  const Process& process = facts.process;
  const Library* driver = process.evidence.driver();
  const std::string& module = process.evidence.kernel_module;
  Verdict verdict{
      "driver-mismatch",
      Confidence::kCertain,
      error->code == kDriverMismatch
          ? "The driver's library and the kernel's module are from different releases."
          : "The driver's library is newer than the kernel's module, which only data-centre GPUs "
            "allow.",
      {error->text() + '.'},
      {"Not the program or its CUDA libraries: the driver itself refused to start."}};
  append(verdict.evidence, driver_evidence(process));
  if (!module.empty())
    verdict.evidence.push_back(fmt::format("The kernel's module is {}.", module));

  const bool is_compat = driver != nullptr && contains(folder_of(driver->real_path), "compat");
  const auto rerun =
      driver != nullptr ? rerun_without_folder_of(facts, driver->path) : std::nullopt;
  if (is_compat && rerun) {
    verdict.advice.push_back({"That library is from a compat package. Use the host's:", *rerun});
  } else if (is_compat) {
    verdict.advice.push_back(
        {fmt::format("That library is from a compat package. Remove {}, or take it out of "
                     "/etc/ld.so.conf.d and run ldconfig, so that the host's is found.",
                     folder_of(driver->real_path))});
  } else {
    verdict.advice.push_back(
        {"Reboot: after an upgrade of the driver, the old module stays loaded until then."});
    if (rerun) verdict.advice.push_back({"If that library is a stray copy, skip it:", *rerun});
  }
  return verdict;
}

}  // namespace gpushim::rules
