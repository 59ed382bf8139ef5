#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

// The library in which the signal arose. The C and C++ libraries only deliver an abort.
std::string crashed_library(const Stack& stack) {
  for (const NativeCall* call = stack.native; call != nullptr; call = call->caller) {
    const std::string& path = call->module->path();
    if (is_cuda_library(path)) return path;
    if (!is_language_runtime(path)) break;
  }
  return {};
}

// With no thread on record, as when another handler took the signal, a wait is an unlikely place.
const CallInFlight* crashed_call(const Case& facts) {
  const uint32_t thread = facts.ending.crashed_thread;
  for (const CallInFlight& call : facts.process.activity.in_flight) {
    if (thread != 0 ? call.thread == thread : !call.is_wait()) return &call;
  }
  return nullptr;
}

Verdict with_libraries(const Case& facts, Verdict verdict) {
  if (!facts.evidence.loads.empty()) {
    const Load& last = facts.evidence.loads.back();
    verdict.because("The last library that the process tried to load was {}{}.", last.name,
                    last.failed() ? ", which did not load" : "");
  }
  cite_libraries(facts, nullptr, verdict);
  cite_driver(facts, verdict);
  // It looks for the file in a way that leaves no failed load on record.
  const auto is_cudnn_8 = [](auto& it) {
    return in_lower_case(base_name(it.path)) == "cudnn64_8.dll";
  };
  if (std::ranges::any_of(facts.evidence.libraries, is_cudnn_8) &&
      facts.ending.crash_stack.empty()) {
    verdict.suggest(
        "cuDNN 8 ends the process if zlib's 64-bit zlibwapi.dll is not on PATH. A console shows "
        "its message, and a notebook does not. Check for the file:",
        "where zlibwapi.dll");
  }
  verdict.advise(
      "Check that the CUDA libraries all come from one CUDA release. If your own code calls the "
      "library, check the pointers and handles that it passes.");
  return verdict;
}

// cuDNN loads its parts inside calls that have no hook, and aborts if it cannot.
Proposal abort_after_library(const Case& facts) {
  if (!facts.ending.left_no_stack() || !facts.evidence.first_context) return {};
  // A framework loads every library as it is imported, which says nothing of what came later.
  std::pair<format::Time, std::string> last = {facts.evidence.first_context->created + 1, ""};
  for (const Load& load : facts.evidence.loads) {
    last = std::max(last, {load.time, fmt::format("trying to load {}", base_name(load.name))});
  }
  for (const Handle& handle : facts.evidence.handles)
    last = std::max(last, {handle.left, handle.call});
  const auto& [time, step] = last;
  if (step.empty() || went_on_after(facts, time) || !facts.ending.may_be_due_to(time)) return {};
  return with_libraries(facts,
                        {Cause::kLibraryCrash, kPossible,
                         "The process crashed with {} just after {}, with no GPU work in between.",
                         signal_name(facts.ending.code), step});
}

const Rule kRule([](const Case& facts) -> Proposal {
  const Ending& ending = facts.ending;
  const CallInFlight* call = crashed_call(facts);
  const bool is_thread_known = ending.crashed_thread != 0;
  // A library that aborts on an error from the driver is not what went wrong.
  const bool is_new_trouble = facts.symptom.kind == Symptom::Kind::kFailedCall &&
                              ending.crashed() && call != nullptr && is_thread_known;
  if (facts.symptom.kind != Symptom::Kind::kCrash && !is_new_trouble) return {};
  const std::string library = crashed_library(ending.crash_stack);
  if (call == nullptr && library.empty()) return abort_after_library(facts);
  Verdict verdict(Cause::kLibraryCrash, is_thread_known ? kCertain : kPossible,
                  "The process crashed with {} {} {}.", signal_name(ending.code),
                  is_thread_known ? "inside" : "while a thread was inside",
                  call != nullptr ? call->call : base_name(library));
  verdict.stack = ending.crash_stack.empty() && call != nullptr ? call->stack : ending.crash_stack;
  if (ending.code == kAbortSignal &&
      facts.process.variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") == "1") {
    verdict.confidence = kPossible;
    verdict.because(
        "GPU core dumps were on, so the driver would abort the process after a kernel's crash. "
        "gpushim found no dump.");
    verdict.advise("If there is a dump, pass it to `gpushim report`, with this run's folder.");
  } else if (ending.code == kAbortSignal && call != nullptr && call->is_wait()) {
    verdict.confidence = kPossible;
    verdict.because("A watchdog may have sent the signal, to end a wait that hung.");
  }
  if (!library.empty()) verdict.because("The crash was in {}.", library);
  return with_libraries(facts, verdict);
});

}  // namespace
}  // namespace gpushim::rules
