#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  const int32_t code = facts.symptom.code();
  if (code != kDriverMismatch && code != kCompatNotSupported) return {};
  Verdict verdict(Cause::kDriverMismatch, kCertain, "The NVIDIA driver's library (libcuda) {}.",
                  code == kDriverMismatch
                      ? "and its Linux kernel module are different versions"
                      : "is newer than its Linux kernel module, which only data-centre GPUs allow");
  cite_error(facts, verdict);
  cite_driver(facts, verdict);
  const std::string& module = facts.evidence.kernel_module;
  if (!module.empty()) verdict.because("The NVIDIA kernel module is version {}.", module);
  verdict.rule_out("Not your code or its CUDA libraries: the driver itself refused to start.");

  if (code == kCompatNotSupported) {
    verdict.advise(
        "If this is a container, its CUDA is newer than the host's driver supports. Upgrade the "
        "host's driver, or use an image for the CUDA that `nvidia-smi` shows on the host.");
  }
  const Library* driver = facts.evidence.driver();
  const std::optional<Rerun> rerun = rerun_without(facts, driver);
  if (driver == nullptr || !contains(folder_of(driver->real_path), "compat")) {
    if (rerun && driver != nullptr) {
      verdict.rerun(
          fmt::format("This libcuda may be left over from another driver. This rerun takes its "
                      "folder, {}, out of your LD_LIBRARY_PATH and keeps the rest:",
                      folder_of(driver->path)),
          *rerun);
    }
    verdict.advise(
        "{} the machine: after a driver upgrade, the old kernel module stays loaded until then.",
        rerun ? "If that does not help, reboot" : "Reboot");
  } else if (rerun) {
    verdict.rerun(
        "libcuda came from a cuda-compat package on LD_LIBRARY_PATH. Rerun with the host's own "
        "instead:",
        *rerun);
  } else {
    verdict.advise(
        "libcuda came from a cuda-compat package. Remove {}, or take it out of /etc/ld.so.conf.d "
        "and run ldconfig, so that the host's own is used.",
        folder_of(driver->real_path));
  }
  return verdict;
});

}  // namespace gpushim::rules
