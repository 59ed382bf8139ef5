#include "tools/diagnosis/rules/installation.h"
#include "tools/trace/error_table.h"

namespace gpushim::rules {
namespace {

constexpr int32_t kUnsupported = 900;
constexpr int32_t kInvalidated = 901;

bool is_about_capture(int32_t code) {
  const KnownError* known = known_cuda_error(code);
  return known != nullptr && known->cause == "graph-capture";
}

// Whatever spoils a capture, every call after it gives the same error, and that may be all that is
// raised.
const Error* first_error(const Case& facts) {
  const format::Time began = facts.evidence.capture ? facts.evidence.capture->time : 0;
  for (const Error& error : facts.process.errors) {
    if (error.record.time >= began && error.record.time <= facts.symptom.time &&
        error.code != kInvalidated && is_about_capture(error.code)) {
      return &error;
    }
  }
  return facts.symptom.driver_error;
}

void say_what_it_did(const Case& facts, const Error& error, const std::string& where,
                     Verdict& verdict) {
  const std::string& call = error.call;
  const bool is_python = error.stack.python != nullptr;
  if (error.code != kUnsupported && !contains(call, "Memcpy")) {
    verdict.summary = known_cuda_error(error.code)->meaning;
    verdict.because("That happened during {}.", where);
    verdict.advise("{}", known_cuda_error(error.code)->next_step);
  } else if (contains(call, "Synchronize") || contains(call, "Query") || contains(call, "Memcpy")) {
    verdict.kind = "wait";
    verdict.summary = fmt::format(
        "The program synchronized with the GPU, which is not allowed during {}.", where);
    verdict.advise(
        "{}", is_python
                  ? "Move the synchronizing call out of the capture. `.item()`, `.cpu()`, printing "
                    "a tensor, `if tensor`, a boolean mask and a copy from the CPU all synchronize."
                  : "Move the synchronizing call out of the capture, or use its asynchronous form "
                    "on the capturing stream.");
  } else if (error.is_allocation() || contains(call, "Alloc") || contains(call, "Free") ||
             error.handle || contains(call, "Load")) {
    verdict.kind = "allocation";
    verdict.summary = fmt::format("The program {}, which is not allowed during {}.",
                                  contains(call, "Load")   ? "loaded a kernel"
                                  : contains(call, "Free") ? "freed memory"
                                                           : "allocated memory",
                                  where);
    verdict.advise(
        "Warm up before the capture: run the same step a few times on a side stream, so that "
        "libraries have created their handles and workspaces and loaded their kernels. Allocate "
        "any other buffer beforehand.");
  } else {
    verdict.summary =
        fmt::format("The program called {}, which is not allowed during {}.", call, where);
    verdict.advise("Move that call out of the capture.");
  }
  const std::optional<Capture>& capture = facts.evidence.capture;
  if (capture && capture->was_alone && capture->time <= error.record.time &&
      capture->thread != error.record.thread && error.code == kUnsupported) {
    verdict.because("The call came from thread {}, while thread {} was capturing.",
                    error.record.thread, capture->thread);
    verdict.advise(
        "The call came from another thread. If that is unrelated to the graph, like a DataLoader's "
        "thread, capture in thread-local mode{}.",
        facts.evidence.has_pytorch ? ": `capture_error_mode=\"thread_local\"`" : "");
  }
}

const Rule kRule([](const Case& facts) -> Proposal {
  if (!is_about_capture(facts.symptom.code())) return {};
  const Error& error = *first_error(facts);
  const std::optional<Capture>& capture = facts.evidence.capture;
  const bool is_known = capture && capture->was_alone && capture->time <= error.record.time;
  const std::string at = is_known ? facts.process.at(capture->began_at) : "";
  Verdict verdict(Cause("graph-capture"), error.code == kInvalidated ? kLikely : kCertain, "");
  verdict.stack = error.stack;
  verdict.because("{}.", error.text());
  say_what_it_did(facts, error,
                  "the capture of a CUDA graph" + (at.empty() ? "" : " that began" + at), verdict);
  if (std::ranges::any_of(error.stack.python_frames(),
                          [](auto& it) { return contains(it.file, "/vllm/"); }))
    verdict.advise("vLLM runs without CUDA graphs if given `--enforce-eager`.");
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
