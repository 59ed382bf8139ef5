#include "tools/diagnosis/rules/rule.h"
#include "tools/diagnosis/rules/suspects.h"

namespace gpushim::rules {
namespace {

struct Fault {
  int32_t code;
  const char* deed;
};

constexpr Fault kFaults[] = {
    {700, "made an illegal memory access"},
    {kDeviceAssert, "triggered a device-side assert"},
    {714, "overflowed or corrupted its stack"},
    {715, "ran an illegal instruction"},
    {716, "used a misaligned address"},
    {717, "used an address in the wrong address space"},
    {718, "jumped to an invalid address"},
    {719, "crashed with an unspecified launch failure"},
    {721, "exited without freeing its Tensor Memory (TMEM)"},
};

const Rule kRule([](const Case& facts) -> Proposal {
  const Fault* fault = std::ranges::find(kFaults, facts.symptom.code(), &Fault::code);
  if (!facts.symptom.is_fault() || fault == std::end(kFaults)) return {};
  const Error& error = *facts.symptom.error;
  const std::vector<Error>& errors = facts.process.errors;
  Verdict verdict(Cause::kKernelFault, kCertain, "A kernel on {} {}: {}.", gpu_text(error.device),
                  fault->deed, error.label());
  describe_suspects(facts, verdict);
  for (const Error& earlier : errors) {
    const uint64_t bytes = earlier.request().bytes;
    if (earlier.outcome != Outcome::kEcho && !earlier.broke_context &&
        earlier.record.next_allocation_bytes < bytes / 2) {
      verdict.because(
          "Earlier, {} for {}. If the program ignored that error, a kernel may have been given an "
          "invalid pointer.",
          earlier.text(), bytes_text(bytes));
    }
  }
  if (error.code == kLaunchFailed) weigh_watchdog(facts, verdict);
  const auto echo = std::ranges::find_if(
      errors, [](auto& it) { return it.code == 0 && it.outcome == Outcome::kEcho; });
  if (echo != errors.end())
    verdict.rule_out("Not a bug in the library: {} only because the kernel had already failed.",
                     echo->text());
  advise_on_kernel(facts, verdict);
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
