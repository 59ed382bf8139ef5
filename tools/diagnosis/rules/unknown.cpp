#include <fmt/core.h>

#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/diagnosis/rules/watchdog.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

// Each rerun decides one of the causes that leave no mark in a trace.
Verdict unknown_handle_failure(const Case& facts, const Error& error) {
  const LibraryFamily* family = common::family_of_symbol(error.call);
  Verdict verdict{"unknown", Confidence::kPossible,
                  fmt::format("{} failed, and the trace does not show why.", error.call),
                  handle_evidence(facts)};
  if (family != nullptr) append(verdict.evidence, library_evidence(facts.process, family));
  rule_out_memory(facts, verdict);
  if (error.call.starts_with("cudnn")) {
    verdict.advice.push_back(
        {"Have the library say why:",
         facts.rerun("CUDNN_LOGLEVEL_DBG=1 CUDNN_LOGERR_DBG=1 CUDNN_LOGDEST_DBG=stderr")});
  } else if (error.call.starts_with("cublas")) {
    verdict.advice.push_back({"Have the library say why:",
                              facts.rerun("CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=stderr")});
  }
  verdict.advice.push_back({"Rule out a corrupt cache of compiled kernels, which cannot be seen:",
                            facts.rerun("CUDA_CACHE_PATH=$(mktemp -d)")});
  return verdict;
}

}  // namespace

Verdict unknown(const Case& facts) {
  const Process& process = facts.process;
  if (const Error* error = failed_handle(facts)) return unknown_handle_failure(facts, *error);
  Verdict verdict{
      "unknown", Confidence::kPossible,
      fmt::format("The program {}, and the trace does not show why.", process.ending.text())};
  if (process.failure) verdict.evidence = error_evidence(process, *process.failure);
  if (process.has_fault()) {
    verdict.summary =
        fmt::format("The context on {} broke with {}, and the trace does not show why.",
                    gpu_text(process.failure->device), error_label(process.failure->code));
    if (process.failure->code == kUnknownError) weigh_watchdog(facts, verdict);
    verdict.advice = suspect_advice(facts);
    verdict.advice.push_back({"See what the kernel's driver logged:", "dmesg -T | grep -i xid"});
    return verdict;
  }
  if (const Error* error = facts.fatal_error()) {
    verdict.summary =
        fmt::format("{}, and then the program {}.", error->text(), process.ending.text());
    verdict.evidence.erase(verdict.evidence.begin());
  } else if (process.failure) {
    verdict.evidence.emplace_back(
        "The program carried on after that error, so it may have nothing to do with the end.");
  }
  if (!process.evidence.exceptions.empty()) {
    verdict.evidence.push_back("Python ended with " + process.evidence.exceptions[0].headline());
  }
  verdict.advice.push_back({"Read the program's own error message, at the end of its output."});
  if (facts.trace.section(format::Section::kErrors).dropped != 0) {
    verdict.advice.push_back(
        {"Make room for every error:", facts.rerun("gpushim run --trace-size 128MiB --")});
  }
  return verdict;
}

}  // namespace gpushim::rules
