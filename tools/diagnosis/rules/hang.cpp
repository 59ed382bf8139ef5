#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {
namespace {

// A long kernel and a compilation look the same from outside, so time only makes a hang likelier.
constexpr uint64_t kLikelyHang = 120 * kOneSecond;

// A library loads its kernels as it creates a handle, and the driver may put a load off until then.
bool may_be_compiling(const CallInFlight& call) {
  return call.call.starts_with("cuModuleLoad") || call.call.starts_with("cuLibrary") ||
         call.call.starts_with("cuLink") || call.creation_began != 0;
}

const Rule kRule([](const Case& facts) -> Proposal {
  const CallInFlight* call = facts.symptom.stuck_in;
  if (call == nullptr) return {};
  Verdict verdict(Cause::kHang, facts.symptom.stalled_ns >= kLikelyHang ? kLikely : kPossible,
                  "Thread {} has been inside {} for {}.", call->thread, call->call,
                  duration_text(*call->nanoseconds));
  const std::vector<Suspect>& queued = facts.process.window.suspects;
  if (may_be_compiling(*call)) {
    verdict.confidence = kPossible;
    verdict.kind = "compiling";
    verdict.because(
        "A long load is usually the driver compiling PTX, which can take many minutes.");
    verdict.advise(
        "If the process is busy on a CPU, let it finish; a build for this GPU avoids the wait.");
  } else if (!queued.empty()) {
    verdict.kind = "gpu-work";
    verdict.because("The oldest work not seen to finish is {}.", queued[0].label());
    verdict.advise(
        "Look for a loop that never ends in the unfinished kernels, or a collective that another "
        "rank never joined.");
  }
  verdict.suggest("See whether it has moved on:",
                  "gpushim report " + shell_word(facts.process.trace_path));
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
