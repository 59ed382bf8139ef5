// An error that no other rule has evidence about still has its meaning, and a next step.
#include "tools/diagnosis/messages/known_message.h"
#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

Proposal failed_call(const Case& facts) {
  const Error& error = *facts.symptom.error;
  const KnownError* known = known_error(error);
  if (known == nullptr || !known->cause.empty() || facts.symptom.failed_handle() != nullptr)
    return {};
  Verdict verdict(Cause("cuda-error"), kCertain, "{}", known->meaning);
  cite_error(facts, verdict);
  verdict.advise("{}", known->next_step);
  return verdict;
}

// Healthy programs provoke bad arguments too, so it takes the exception to make one a suspect.
void cite_quiet_error(const Case& facts, Verdict& verdict) {
  const std::vector<Error>& errors = facts.process.errors;
  const auto error = std::find_if(errors.rbegin(), errors.rend(), [&](const Error& each) {
    return each.outcome == Outcome::kHarmless && !each.is_probe() &&
           each.code != kPeerAccessAlreadyEnabled && each.code != kInvalidContext &&
           each.record.time > facts.process.activity.last_launch &&
           each.record.time < facts.symptom.time;
  });
  if (error != errors.rend()) {
    verdict.because("After the last kernel launch, {}{}.", error->text(),
                    facts.process.at(error->stack));
  } else if (facts.evidence.first_context) {
    verdict.rule_out(
        "Not an asynchronous error from an earlier kernel, or a failed allocation: no CUDA driver "
        "call failed.");
  }
}

// A wheel is tested with the libraries of its own wheels.
void blame_stray_copy(const Case& facts, std::string_view product, Verdict& verdict) {
  const bool is_from_wheel = std::ranges::any_of(facts.symptom.stack.python_frames(), [](auto& it) {
    return contains(it.file, "-packages/");
  });
  for (const Library& library : facts.evidence.libraries) {
    if (library.family->product != product) continue;
    const std::optional<Rerun> rerun = rerun_without(facts, &library);
    if (!rerun || contains(library.real_path, "-packages/") ||
        !(is_from_wheel || facts.evidence.has_pytorch))
      continue;
    cite_libraries(facts, library.family, verdict);
    return verdict.rerun(
        fmt::format("{} was loaded from LD_LIBRARY_PATH, not from the framework's own packages. "
                    "Rerun without that folder, to see whether the error goes away:",
                    product),
        *rerun);
  }
}

// The runtime and the libraries give many errors without asking the driver.
Proposal quoted_error(const Case& facts) {
  for (const PythonException& exception : facts.exceptions) {
    const KnownError* known = exception.holds_data() ? nullptr : error_quoted_by(exception);
    if (known == nullptr) continue;
    Verdict verdict(Cause("cuda-error"), known->cause.empty() ? kLikely : kPossible, "{}",
                    known->meaning);
    verdict.because("Python said: {}", exception.headline());
    if (facts.process.has_every_error) cite_quiet_error(facts, verdict);
    blame_stray_copy(facts, known->library, verdict);
    verdict.advise("{}", known->next_step);
    return verdict;
  }
  return {};
}

const Rule kRule([](const Case& facts) -> Proposal {
  if (facts.symptom.kind == Symptom::Kind::kFailedCall) return failed_call(facts);
  return facts.symptom.kind == Symptom::Kind::kException && !facts.process.failure
             ? quoted_error(facts)
             : Proposal{};
});

}  // namespace
}  // namespace gpushim::rules
