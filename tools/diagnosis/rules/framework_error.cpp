#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

std::string origin_of_exception(const Case& facts) {
  if (!facts.exceptions.is_about(Topic::kCudaError)) return "No call to the driver caused it.";
  // Healthy programs provoke bad arguments too, so it takes the exception to make one a suspect.
  const std::vector<Error>& errors = facts.process.errors;
  const auto error = std::find_if(errors.rbegin(), errors.rend(), [&](const Error& each) {
    return each.outcome == Outcome::kHarmless && !each.is_probe() &&
           (each.code == kInvalidValue || each.code == kNotFound) &&
           each.record.time > facts.process.activity.last_launch;
  });
  if (error != errors.rend())
    return fmt::format("Since the last launch, {}{}.", error->text(),
                       facts.process.at(error->stack));
  return "No call to the driver failed, so the runtime or a library gave that error by itself, "
         "most often for a bad argument.";
}

void clear_gpu(const Case& facts, Verdict& verdict) {
  const Process& process = facts.process;
  const auto casts_doubt = [](const Error& it) {
    return it.outcome == Outcome::kIgnored || it.broke_context;
  };
  if (std::ranges::any_of(process.errors, casts_doubt)) return;
  if (process.activity.launches != 0) {
    verdict.rule_out("Not the GPU or its driver, which accepted {} and reported no fault.",
                     counted(process.activity.launches, "launch", "launches"));
  } else if (facts.evidence.first_context) {
    verdict.rule_out("Not the GPU or its driver: the program opened {} without error.",
                     model_text(facts, facts.evidence.first_context->device));
  }
  if (std::ranges::any_of(process.memory.devices, &DeviceMemory::peak_bytes) &&
      std::ranges::count(process.errors, kOutOfMemory, &Error::code) == 0 &&
      !facts.exceptions.is_about(Topic::kOutOfMemory)) {
    verdict.rule_out("Not GPU memory, however much was held: no allocation failed.");
  }
}

const Rule kRule([](const Case& facts) -> Proposal {
  const Ending& ending = facts.ending;
  const ExceptionChain& exceptions = facts.exceptions;
  const bool ended_itself =
      ending.crashed() || ending.kind == Ending::Kind::kExited || !exceptions.empty();
  // With no thread on record, a crash may have been inside any of the calls.
  const bool may_be_in_call =
      ending.crashed() && ending.crashed_thread == 0 && !facts.process.activity.in_flight.empty();
  if (!ended_itself || facts.symptom.kind == Symptom::Kind::kSignal || may_be_in_call ||
      facts.process.failure || !facts.process.has_every_error)
    return {};
  Verdict verdict(Cause::kFrameworkError, kLikely,
                  "The program {}, not because of CUDA: none of its errors was outstanding.",
                  ending.text());
  if (!exceptions.empty()) {
    const bool is_placement = exceptions.is_about(Topic::kNoGpuOperation);
    // One that speaks of a GPU that was never used may be about whatever kept the program off it.
    if (is_placement || facts.evidence.first_context ||
        exceptions.relevance() < Relevance::kHinted) {
      verdict.confidence = kCertain;
    }
    verdict.summary = exceptions.most_telling().headline();
    verdict.evidence.push_back(origin_of_exception(facts));
    if (&exceptions.most_telling() != &exceptions.back())
      verdict.because("It began as {}", exceptions.back().headline());
    verdict.advise(
        "{}",
        is_placement
            ? "TensorFlow has no GPU version of that operation for those types. Let it use the "
              "CPU, with tf.config.set_soft_device_placement(True) or allow_soft_placement=True."
            : "Start from that line; the program printed the rest.");
  } else {
    verdict.advise("{}", ending.crash_stack.empty()
                             ? "Read the program's own error message, at the end of its output."
                             : "Start from the line where it crashed, and the end of its output.");
  }
  for (const Error& error : facts.process.errors) {
    if (error.outcome == Outcome::kRecovered && !error.broke_context &&
        error.request().refusal != format::Refusal::kStrict) {
      verdict.because("Earlier, {}, but the program went on from it.", error.text());
    }
  }
  if (exceptions.relevance() == Relevance::kStated) {
    verdict.confidence = kPossible;
  } else if (ending.left_no_stack() && exceptions.empty()) {
    verdict.confidence = kPossible;
    verdict.because("Windows left no stack, so a crash inside a CUDA library would look the same.");
    cite_libraries(facts, nullptr, verdict);
  } else {
    clear_gpu(facts, verdict);
  }
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
