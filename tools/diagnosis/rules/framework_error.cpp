#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/facts/memory_findings.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

// The runtime and the libraries have errors of their own, which never reach the driver.
bool reports_cuda_error(const Evidence& evidence) {
  return evidence.exception_mentions("cuda error") || evidence.exception_mentions("cuda_error") ||
         evidence.exception_mentions("error [cuda]") || evidence.exception_mentions("_status_");
}

// Healthy programs provoke bad arguments too, so it takes the exception to make one a suspect.
const Error* last_bad_argument(const Process& process) {
  const auto found =
      std::find_if(process.errors.rbegin(), process.errors.rend(), [&](const Error& each) {
        return each.outcome == Outcome::kHarmless && !each.is_probe() &&
               (each.code == kInvalidValue || each.code == kNotFound) &&
               each.record.time > process.activity.last_launch;
      });
  return found != process.errors.rend() ? &*found : nullptr;
}

std::string origin_of_exception(const Process& process) {
  if (!reports_cuda_error(process.evidence)) return "No call to the driver caused it.";
  const Error* error = last_bad_argument(process);
  if (error == nullptr) {
    return "No call to the driver failed, so the runtime or a library gave that error by itself, "
           "most often for a bad argument.";
  }
  const std::string place = process.place(error->stack);
  return fmt::format("Since the last launch, {}{}.", error->text(),
                     place.empty() ? "" : " at " + place);
}

// TensorFlow wraps its errors in one whose first line is only "Graph execution error:".
const PythonException& most_telling(const std::vector<PythonException>& chain) {
  const auto found = std::find_if(chain.begin(), chain.end(), [](const PythonException& each) {
    return !each.headline().ends_with(':');
  });
  return found != chain.end() ? *found : chain[0];
}

void clear_gpu(const Case& facts, Verdict& verdict) {
  const Process& process = facts.process;
  if (process.activity.launches != 0) {
    verdict.ruled_out.push_back(
        fmt::format("Not the GPU or its driver, which accepted {} and reported no fault.",
                    counted(process.activity.launches, "launch", "launches")));
  } else if (!facts.trace.contexts.empty()) {
    verdict.ruled_out.push_back(
        fmt::format("Not the GPU or its driver: the program opened {} without error.",
                    card_text(process, facts.trace.device_of(1))));
  }
  const bool holds_memory =
      std::any_of(process.memory.devices.begin(), process.memory.devices.end(),
                  [](const DeviceMemory& each) { return each.peak_bytes != 0; });
  const bool was_refused = std::any_of(process.errors.begin(), process.errors.end(),
                                       [](const Error& each) { return each.code == kOutOfMemory; });
  if (holds_memory && !was_refused && !process.evidence.exception_mentions("out of memory") &&
      !process.evidence.exception_mentions("exhausted")) {
    verdict.ruled_out.emplace_back("Not GPU memory, however much was held: no allocation failed.");
  }
}

Advice remedy(const Process& process) {
  const Evidence& evidence = process.evidence;
  if (evidence.exception_mentions("no supported kernel for gpu devices") ||
      evidence.exception_mentions("could not satisfy device specification") ||
      evidence.exception_mentions("could not satisfy explicit device specification")) {
    return {
        "TensorFlow has no GPU version of that operation for those types. Let it use the CPU, "
        "with tf.config.set_soft_device_placement(True) or allow_soft_placement=True."};
  }
  if (!evidence.exceptions.empty()) return {"Start from that line; the program printed the rest."};
  return {process.ending.crash_stack.empty()
              ? "Read the program's own error message, at the end of its output."
              : "Start from the line where it crashed, and the end of its output."};
}

}  // namespace

std::optional<Verdict> framework_error(const Case& facts) {
  const Process& process = facts.process;
  const Ending& ending = process.ending;
  const Evidence& evidence = process.evidence;
  const bool ended_itself =
      ending.crashed() || ending.kind == Ending::Kind::kExited || ending.has_raised;
  if (!ending.failed() || !ended_itself || process.failure || !facts.has_every_error()) {
    return std::nullopt;
  }
  // With no thread on record, the crash may have been inside one of these calls.
  if (ending.crashed() && ending.crashed_thread == 0 && !process.activity.in_flight.empty()) {
    return std::nullopt;
  }

  Verdict verdict{
      "framework-error", Confidence::kLikely,
      fmt::format("The program {} for a reason of its own: no CUDA call had failed for good.",
                  ending.text())};
  if (!evidence.exceptions.empty()) {
    verdict.confidence = Confidence::kCertain;
    const PythonException& telling = most_telling(evidence.exceptions);
    verdict.summary = telling.headline();
    const std::string place = process.place(evidence.exceptions[0].stack);
    const std::string origin = origin_of_exception(process);
    verdict.evidence.push_back(
        place.empty() ? origin : fmt::format("It was raised at {}. {}", place, origin));
    if (&telling != &evidence.exceptions.back()) {
      verdict.evidence.push_back("It began as " + evidence.exceptions.back().headline());
    }
  }
  for (const Error& error : process.errors) {
    if (error.outcome == Outcome::kRecovered && refusal_of(error) != format::Refusal::kStrict) {
      verdict.evidence.push_back(
          fmt::format("Earlier, {}, but the program went on from it.", error.text()));
    }
  }
  if (reports_cuda_error(evidence)) {
    verdict.confidence = Confidence::kPossible;
  } else if (ending.left_no_stack() && evidence.exceptions.empty()) {
    verdict.confidence = Confidence::kPossible;
    verdict.evidence.emplace_back(
        "Windows left no stack, so a crash inside a CUDA library would look the same.");
    append(verdict.evidence, library_evidence(process, nullptr));
  } else if (std::none_of(process.errors.begin(), process.errors.end(),
                          [](const Error& each) { return each.outcome == Outcome::kIgnored; })) {
    clear_gpu(facts, verdict);
  }
  verdict.advice.push_back(remedy(process));
  return verdict;
}

}  // namespace gpushim::rules
