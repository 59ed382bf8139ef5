#include <fmt/core.h>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"

namespace gpushim::rules {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
// A long kernel and a compilation look the same from outside, so time only makes a hang likelier.
constexpr uint64_t kPossibleHang = 10 * kSecond;
constexpr uint64_t kLikelyHang = 120 * kSecond;

// A library loads its kernels as it creates a handle, and the driver may put a load off until then.
bool may_be_compiling(const std::string& call) {
  return call.starts_with("cuModuleLoad") || call.starts_with("cuLibrary") ||
         call.starts_with("cuLink") || common::family_of_symbol(call) != nullptr;
}

}  // namespace

std::optional<Verdict> hang(const Case& facts) {
  const Process& process = facts.process;
  if (process.ending.kind != Ending::Kind::kRunning || process.has_fault() ||
      process.ending.has_raised || process.activity.in_flight.empty()) {
    return std::nullopt;
  }
  const CallInFlight& call = process.activity.in_flight[0];
  const uint64_t time = call.nanoseconds.value_or(0);
  if (time < kPossibleHang) return std::nullopt;

  Verdict verdict{"hang", time >= kLikelyHang ? Confidence::kLikely : Confidence::kPossible,
                  fmt::format("Thread {} has been inside {} for {}.", call.thread, call.call,
                              duration_text(time))};
  if (may_be_compiling(call.call)) {
    verdict.confidence = Confidence::kPossible;
    verdict.evidence.emplace_back(
        "A long load is usually the driver compiling PTX, which can take many minutes.");
    verdict.advice.push_back(
        {"If the process is busy on a CPU, let it finish; a build for this GPU avoids the wait."});
  } else if (!process.window.suspects.empty()) {
    verdict.evidence.push_back(fmt::format("The oldest work not seen to finish is {}.",
                                           process.window.suspects[0].label()));
    verdict.advice.push_back(
        {"Look for a loop that never ends in the unfinished kernels, or a collective that another "
         "rank never joined."});
  }
  verdict.advice.push_back(
      {"See whether it has moved on:", "gpushim report " + shell_word(process.trace_path)});
  return verdict;
}

}  // namespace gpushim::rules
