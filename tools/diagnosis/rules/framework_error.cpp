#include "tools/diagnosis/messages/known_message.h"
#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

bool may_hide_bad_launch(const Case& facts) {
  constexpr uint32_t kFirstToAskDriver = 13000;
  const uint32_t runtime = facts.process.newest_cuda_asked;
  return !facts.ending.crashed() && facts.evidence.first_context && runtime != 0 &&
         runtime < kFirstToAskDriver;
}

void clear_gpu(const Case& facts, Verdict& verdict) {
  const Process& process = facts.process;
  const auto casts_doubt = [](const Error& it) {
    return it.outcome == Outcome::kIgnored || it.broke_context;
  };
  if (std::ranges::any_of(process.errors, casts_doubt)) return;
  if (process.activity.launches == 0 && !facts.evidence.first_context) return;
  const bool had_memory = std::ranges::any_of(process.memory.devices, &DeviceMemory::peak_bytes) &&
                          std::ranges::count(process.errors, kOutOfMemory, &Error::code) == 0 &&
                          !facts.exceptions.is_about(Topic::kOutOfMemory);
  verdict.rule_out("Not a GPU problem: the driver reported no fault{}.",
                   had_memory ? ", and no GPU allocation failed" : "");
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
  Verdict verdict(Cause::kFrameworkError, kLikely, "The program {}, not because of a CUDA error.",
                  ending.text());
  if (!exceptions.empty()) {
    const Proposal known = by_known_message(facts);
    const bool is_known = known && known->cause == Cause::kFrameworkError;
    const auto quotes_error = [](auto& it) {
      return !it.holds_data() && error_quoted_by(it) != nullptr;
    };
    if (known ? !is_known : std::ranges::any_of(exceptions, quotes_error)) return {};
    // One that speaks of a GPU that was never used may be about whatever kept the program off it.
    if (is_known || facts.evidence.first_context || exceptions.relevance() < Relevance::kHinted) {
      verdict.confidence = kCertain;
    }
    verdict.summary = exceptions.most_telling().headline();
    if (is_known) {
      verdict = *known;
    } else {
      if (exceptions.is_about(Topic::kCudaError))
        verdict.because(
            "The message names a CUDA error, but no CUDA driver call failed in this process.");
      verdict.advise(
          "Debug this as an ordinary exception in the program, starting where it was raised.");
    }
    if (&exceptions.most_telling() != &exceptions.back() &&
        exceptions.back().headline() != verdict.summary)
      verdict.because("The original exception was {}", exceptions.back().headline());
  } else {
    verdict.advise(
        "{}", ending.crash_stack.empty()
                  ? "Read the program's own error message, at the end of its output."
                  : "Look at the line where the program crashed, and at the end of its output.");
    if (may_hide_bad_launch(facts)) {
      verdict.summary =
          fmt::format("The program {}, and no CUDA driver call had failed.", ending.text());
      verdict.advise(
          "If the message is `invalid configuration argument`, a kernel's grid or block size was 0 "
          "or too large. Before CUDA 13, gpushim cannot see that error.");
    }
  }
  for (const Error& error : facts.process.errors) {
    if (error.outcome == Outcome::kRecovered && !error.broke_context &&
        error.request().refusal != format::Refusal::kStrict) {
      verdict.because("Earlier, {}, but the program recovered from that.", error.text());
    }
  }
  if (exceptions.relevance() == Relevance::kStated) {
    verdict.confidence = kPossible;
  } else if (ending.left_no_stack() && exceptions.empty()) {
    verdict.confidence = kPossible;
    verdict.because(
        "Windows gave no stack trace, so a crash inside a CUDA library would look the same.");
    cite_libraries(facts, nullptr, verdict);
  } else if (verdict.kind.empty() || verdict.kind == "no-gpu-operation") {
    clear_gpu(facts, verdict);
  }
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
