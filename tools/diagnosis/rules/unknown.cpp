#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/suspects.h"

namespace gpushim::rules {
namespace {

// Each rerun decides one of the causes that leave no mark in a trace.
Verdict unknown_handle_failure(const Case& facts, const std::string& call) {
  Verdict verdict(Cause::kUnknown, kPossible, "{} failed, and gpushim cannot tell why.", call);
  cite_error(facts, verdict);
  if (const KnownError* known = known_error(*facts.symptom.error);
      known != nullptr && known->cause != "unknown")
    verdict.because("{} {}", known->meaning, known->next_step);
  if (const LibraryFamily* family = common::family_of_symbol(call))
    cite_libraries(facts, family, verdict);
  Rerun logging;
  if (call.starts_with("cudnn")) {
    logging.environment = {
        {"CUDNN_LOGLEVEL_DBG", "1"}, {"CUDNN_LOGERR_DBG", "1"}, {"CUDNN_LOGDEST_DBG", "stderr"}};
  } else if (call.starts_with("cublas")) {
    logging.environment = {{"CUBLAS_LOGINFO_DBG", "1"}, {"CUBLAS_LOGDEST_DBG", "stderr"}};
  }
  if (!logging.environment.empty())
    verdict.rerun("Rerun with the library's own logging on, which may say why:", logging);
  verdict.rerun(
      "Rerun with an empty cache of compiled kernels. If that works, the old cache was corrupt:",
      kWithEmptyCache);
  return verdict;
}

// It always proposes, and every other candidate outranks it.
const Rule kRule([](const Case& facts) -> Proposal {
  const Symptom& symptom = facts.symptom;
  const std::optional<Error>& error = facts.process.failure;
  if (symptom.failed_handle() != nullptr) return unknown_handle_failure(facts, error->call);
  Verdict verdict(Cause::kUnknown, kPossible, "The program {}, and gpushim cannot tell why.",
                  facts.ending.text());
  if (symptom.kind == Symptom::Kind::kFailedCall) {
    verdict.summary =
        fmt::format("{}, and then the program {}.", error->text(), facts.ending.text());
  } else if (error) {
    verdict.because("{}, {}.", error->text(), when_text(facts, *error));
  }
  const KnownError* known = error ? known_error(*error) : nullptr;
  if (known != nullptr) verdict.because("{}", known->meaning);
  if (symptom.is_fault()) {
    verdict.summary =
        fmt::format("CUDA failed on {} with the fatal error {}, and gpushim cannot tell why.",
                    gpu_text(error->device), error->label());
    if (error->code == kUnknownError) weigh_watchdog(facts, verdict);
    advise_on_kernel(facts, verdict);
    suggest_kernel_log(
        facts, "See the driver's own error reports (Xid lines) in the system log:", "xid", verdict);
    return verdict;
  }
  if (error && symptom.error == nullptr) {
    verdict.because("The program kept running after that error, so it may be unrelated.");
  }
  if (!facts.exceptions.empty())
    verdict.because("Python ended with {}", facts.exceptions[0].headline());
  verdict.advise("{}", known != nullptr
                           ? known->next_step
                           : "Read the program's own error message, at the end of its output.");
  if (facts.process.has_dropped_errors)
    verdict.rerun("The trace filled up and lost some errors. Rerun with a larger one:",
                  {{{"GPUSHIM_TRACE_SIZE", "128MiB"}}});
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
