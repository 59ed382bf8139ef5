#include "tools/diagnosis/rules/watchdog.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
// Windows' default, which is shorter than Linux's.
constexpr uint64_t kUsualDelay = 2 * kSecond;

// How long the call that met the fault had been waiting.
uint64_t time_waited(const Case& facts) {
  const Error& error = *facts.process.failure;
  format::Time entered = 0;
  for (const format::EventRecord& event : facts.trace.events) {
    if (event.thread == error.record.thread && event.result == error.code &&
        event.time <= error.record.time && event.kind != format::EventKind::kModuleLoad) {
      entered = std::max(entered, event.time);
    }
  }
  return entered != 0 ? elapsed(entered, error.record.time) : 0;
}

bool has_windows_driver(const Case& facts) {
  return facts.process.ran_on_windows || facts.trace.variable("WSL_DISTRO_NAME");
}

}  // namespace

std::optional<uint64_t> watchdog_delay(const Case& facts) {
  constexpr int64_t kLongestDelay = 86'400;
  const Gpu* gpu = facts.process.evidence.gpu(facts.process.failure->device);
  if (gpu == nullptr || gpu->record.has_watchdog == 0) return std::nullopt;
  for (const format::NoteRecord& note : facts.trace.notes) {
    if (note.kind == format::NoteKind::kWatchdogSetting &&
        facts.trace.text(note.name) == "TdrDelay") {
      return std::clamp<int64_t>(note.number, 1, kLongestDelay) * kSecond;
    }
  }
  return kUsualDelay;
}

void weigh_watchdog(const Case& facts, Verdict& verdict) {
  const Error& error = *facts.process.failure;
  const Window& window = facts.process.window;
  if (facts.process.evidence.gpu(error.device) == nullptr) return;
  const std::optional<uint64_t> delay = watchdog_delay(facts);
  if (!delay) {
    verdict.ruled_out.push_back(
        fmt::format("Not the display's watchdog: {} has none.", gpu_text(error.device)));
    return;
  }
  // A folded suspect has the time of only one of its launches.
  const bool is_whole = !window.is_incomplete && window.operations() == window.suspects.size();
  const uint64_t age =
      window.suspects.empty() ? 0 : elapsed(window.suspects[0].time, error.record.time);
  if (is_whole && !window.suspects.empty() && age < *delay) {
    verdict.ruled_out.push_back(
        fmt::format("Not the display's watchdog: it allows {}, and the unfinished work was {} old.",
                    duration_text(*delay), duration_text(age)));
  } else {
    verdict.confidence = std::max(verdict.confidence, Confidence::kLikely);
    verdict.evidence.push_back(
        fmt::format("The display's watchdog can give this error too, if a kernel runs for over {}.",
                    duration_text(*delay)));
  }
}

std::optional<Verdict> rules::watchdog(const Case& facts) {
  constexpr uint64_t kFewOperations = 8;
  const Process& process = facts.process;
  if (!process.has_fault()) return std::nullopt;
  const Error& error = *process.failure;
  const uint64_t waited = time_waited(facts);
  const bool is_certain = error.code == kLaunchTimeout;
  const bool may_be = (error.code == kLaunchFailed || error.code == kUnknownError) &&
                      !process.window.suspects.empty() &&
                      waited >= watchdog_delay(facts).value_or(UINT64_MAX);
  if (!is_certain && !may_be) return std::nullopt;

  Verdict verdict{"watchdog", Confidence::kCertain,
                  fmt::format("A kernel on {} ran for too long, and the display's watchdog ended "
                              "it: {}.",
                              gpu_text(error.device), error.label())};
  if (waited >= kSecond) {
    verdict.evidence.push_back(
        fmt::format("{} had been waiting for {}.", error.call, duration_text(waited)));
  }
  if (const auto delay = watchdog_delay(facts);
      delay && is_certain && facts.process.ran_on_windows) {
    verdict.evidence.push_back(fmt::format("TdrDelay allows a kernel {} s.", *delay / kSecond));
  }
  verdict.advice.push_back(
      {"Give each kernel less to do, as with a smaller batch, and look for a loop that never "
       "ends."});
  verdict.advice.push_back(
      {has_windows_driver(facts)
           ? "Or raise TdrDelay, in seconds, under "
             "HKLM\\SYSTEM\\CurrentControlSet\\Control\\GraphicsDrivers, and restart Windows."
           : "Or use a GPU that drives no display."});
  if (!is_certain) {
    // Many short kernels take as long to wait for as one long one.
    verdict.confidence =
        process.window.operations() <= kFewOperations ? Confidence::kLikely : Confidence::kPossible;
    verdict.evidence.push_back(fmt::format(
        "This GPU has a watchdog, which allows about {}. A faulty kernel gives the same "
        "error, but needs no wait.",
        duration_text(*watchdog_delay(facts))));
  }
  if (process.settings.blame == format::Blame::kWindow && process.window.suspects.size() > 1) {
    verdict.advice.push_back({"Name the kernel:", facts.rerun("gpushim run --blame markers --")});
  }
  return verdict;
}

}  // namespace gpushim
