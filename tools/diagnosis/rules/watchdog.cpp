#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  // Many short kernels take as long to wait for as one long one.
  constexpr uint64_t kFewOperations = 8;
  if (!facts.symptom.is_fault()) return {};
  const Process& process = facts.process;
  const Error& error = *facts.symptom.error;
  const std::optional<uint64_t> delay = watchdog_delay(facts);
  const bool is_certain = error.code == kLaunchTimeout;
  const bool may_be = (error.code == kLaunchFailed || error.code == kUnknownError) &&
                      !process.window.suspects.empty() && delay && error.waited_ns >= *delay;
  if (!is_certain && !may_be) return {};

  Verdict verdict(Cause::kWatchdog, kCertain,
                  "A kernel on {} ran for too long, and the display watchdog killed it to keep the "
                  "screen responsive: {}.",
                  gpu_text(error.device), error.label());
  if (error.waited_ns >= kOneSecond)
    verdict.because("{} had been waiting for {}.", error.call, duration_text(error.waited_ns));
  if (!is_certain) {
    verdict.confidence = process.window.operations() <= kFewOperations ? kLikely : kPossible;
    verdict.because(
        "This GPU has a watchdog, which allows about {}. A buggy kernel gives the same error, but "
        "usually without such a long wait.",
        duration_text(*delay));
  } else if (delay && process.ran_on_windows) {
    verdict.because("TdrDelay allows a kernel {} s.", *delay / kOneSecond);
  }
  verdict.advise(
      "Give each kernel less to do, as with a smaller batch, and look for a loop that never ends.");
  verdict.advise(
      "{}", process.ran_on_windows || process.environment.contains("WSL_DISTRO_NAME")
                ? "Or raise TdrDelay, in seconds, under "
                  "HKLM\\SYSTEM\\CurrentControlSet\\Control\\GraphicsDrivers, and restart Windows."
                : "Or use a GPU that drives no display.");
  if (process.settings.blame == format::Blame::kWindow && process.window.suspects.size() > 1) {
    verdict.rerun(
        "To find the exact kernel, rerun with the GPU marking each kernel as it finishes:",
        {{{"GPUSHIM_BLAME", "markers"}}});
  }
  return verdict;
});

}  // namespace gpushim::rules
