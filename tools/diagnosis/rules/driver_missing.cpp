#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"

namespace gpushim::rules {

// No call to the driver fails, since there is none. The runtime says 35, as for one that is too
// old.
std::optional<Verdict> driver_missing(const Case& facts) {
  const Process& process = facts.process;
  const Evidence& evidence = process.evidence;
  const Load* load = evidence.missing_driver();
  if (load == nullptr || process.ending.killed() ||
      !may_have_ended_it(load->time, process.ending, evidence)) {
    return std::nullopt;
  }
  Verdict verdict{"driver-missing",
                  evidence.exceptions.empty() ? Confidence::kLikely : Confidence::kCertain,
                  fmt::format("NVIDIA's driver is not there: {} could not be loaded.",
                              base_name(load->missing))};
  if (!load->loader_text.empty()) {
    verdict.evidence.push_back(fmt::format("The loader said: {}", load->loader_text));
  }
  const std::string place = process.place(load->stack);
  if (!place.empty()) verdict.evidence.push_back(fmt::format("It was asked for at {}.", place));
  verdict.ruled_out.emplace_back(
      "Not the driver's version, although the CUDA runtime calls a missing driver "
      "\"insufficient\".");

  const bool tried_real_name =
      std::any_of(evidence.loads.begin(), evidence.loads.end(),
                  [](const Load& each) { return base_name(each.missing) == "libcuda.so.1"; });
  if (base_name(load->missing) == "libcuda.so" && !tried_real_name) {
    verdict.advice.push_back(
        {"Load libcuda.so.1, the driver's real name. libcuda.so is a link that only some "
         "installations have."});
  } else if (process.ran_on_windows) {
    verdict.advice.push_back({"Install NVIDIA's driver, which no toolkit or wheel includes."});
  } else if (!evidence.kernel_module.empty()) {
    verdict.evidence.push_back(
        fmt::format("The kernel's module, {}, is loaded.", evidence.kernel_module));
    verdict.advice.push_back(
        {"In a container, start it with --gpus all, and with compute among "
         "NVIDIA_DRIVER_CAPABILITIES. On a host, install the driver's libraries of that version."});
  } else {
    verdict.advice.push_back(
        {"Install NVIDIA's driver, which no toolkit or wheel includes. In a container, start it "
         "with --gpus all."});
  }
  return verdict;
}

}  // namespace gpushim::rules
