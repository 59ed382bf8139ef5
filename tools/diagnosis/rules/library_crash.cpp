#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/symbols/user_code.h"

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
const CallInFlight* crashed_call(const Process& process) {
  const uint32_t thread = process.ending.crashed_thread;
  for (const CallInFlight& call : process.activity.in_flight) {
    if (thread != 0 ? call.thread == thread : !call.is_wait()) return &call;
  }
  return nullptr;
}

bool has_windows_cudnn_8(const Process& process) {
  return std::ranges::any_of(process.evidence.libraries, [](const Library& library) {
    return in_lower_case(base_name(library.path)) == "cudnn64_8.dll";
  });
}

void describe_libraries(const Process& process, Verdict& verdict) {
  if (!process.evidence.loads.empty()) {
    const Load& last = process.evidence.loads.back();
    verdict.evidence.push_back(fmt::format("The last library asked for was {}{}.", last.name,
                                           last.failed() ? ", which did not load" : ""));
  }
  append(verdict.evidence, library_evidence(process, nullptr));
  append(verdict.evidence, driver_evidence(process));
  // It looks for the file in a way that leaves no failed load on record.
  if (has_windows_cudnn_8(process) && process.ending.crash_stack.empty()) {
    verdict.advice.push_back(
        {"cuDNN 8 ends the process if zlib's 64-bit zlibwapi.dll is not on PATH. A console shows "
         "its message, and a notebook does not. See if it is:",
         "where zlibwapi.dll"});
  }
  verdict.advice.push_back(
      {"Check the pointers and handles passed to the library, and that the CUDA libraries all come "
       "from one release."});
}

// cuDNN loads its parts inside calls that have no hook, and aborts if it cannot.
std::optional<Verdict> abort_after_library(const Case& facts) {
  const Process& process = facts.process;
  if (!process.ending.left_no_stack() || facts.trace.contexts.empty() ||
      facts.fatal_error() != nullptr) {
    return std::nullopt;
  }
  // A framework loads every library as it is imported, which says nothing of what came later.
  format::Time latest = facts.trace.contexts[0].created;
  std::string step;
  const auto consider = [&](format::Time time, const std::string& words) {
    if (time <= latest) return;
    latest = time;
    step = words;
  };
  for (const Load& load : process.evidence.loads) {
    consider(load.time, fmt::format("asking for {}", base_name(load.name)));
  }
  for (const Handle& handle : process.evidence.handles) consider(handle.left, handle.call);
  if (step.empty() || went_on_after(facts, latest) ||
      !may_have_ended_it(latest, process.ending, process.evidence)) {
    return std::nullopt;
  }
  Verdict verdict{"library-crash", Confidence::kPossible,
                  fmt::format("The process died of {} just after {}, with no GPU work in between.",
                              signal_name(process.ending.code), step)};
  describe_libraries(process, verdict);
  return verdict;
}

}  // namespace

std::optional<Verdict> library_crash(const Case& facts) {
  const Process& process = facts.process;
  if (!process.ending.crashed() || process.has_fault()) return std::nullopt;
  const CallInFlight* call = crashed_call(process);
  const std::string library = crashed_library(process.ending.crash_stack);
  if (call == nullptr && library.empty()) return abort_after_library(facts);

  const bool is_thread_known = process.ending.crashed_thread != 0;
  // A library that aborts on an error from the driver is not what went wrong.
  if (facts.fatal_error() != nullptr && (call == nullptr || !is_thread_known)) return std::nullopt;
  Verdict verdict{"library-crash", is_thread_known ? Confidence::kCertain : Confidence::kPossible,
                  fmt::format("The process died of {} {} {}.", signal_name(process.ending.code),
                              is_thread_known ? "inside" : "while a thread was inside",
                              call != nullptr ? call->call : std::string(base_name(library)))};
  if (process.ending.code == kAbortSignal && call != nullptr && call->is_wait()) {
    verdict.confidence = Confidence::kPossible;
    verdict.evidence.emplace_back("A watchdog may have sent the signal, to end a wait that hung.");
  }
  if (!library.empty()) verdict.evidence.push_back(fmt::format("The signal arose in {}.", library));
  describe_libraries(process, verdict);
  return verdict;
}

}  // namespace gpushim::rules
