#include "tools/diagnosis/rules/fork_after_init.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/diagnosis/rules/rules.h"
#include "tools/symbols/user_code.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

// The user's line, which is often an import, and the library's line under it.
std::string where_initialised(const Process& process) {
  const Stack& stack = *process.evidence.first_init;
  const std::string place = process.place(stack);
  const std::vector<Frame> frames = stack.python_frames();
  const auto imported = std::find_if(frames.begin(), frames.end(), [](const Frame& frame) {
    return frame.function == "<module>";
  });
  const std::string inner =
      imported != frames.end() ? place_text(*imported, process.directory) : place;
  return inner == place ? place : fmt::format("{}, which ran {}", place, inner);
}

}  // namespace

const Error* error_from_inherited_driver(const Process& process) {
  if (process.evidence.initialised_by == 0) return nullptr;
  for (const Error& error : process.errors) {
    if (error.code == kNotInitialized && error.outcome <= Outcome::kIgnored) return &error;
  }
  return nullptr;
}

Verdict fork_verdict(const Process* parent, const Process* child, Confidence confidence) {
  Verdict verdict{"fork-after-init", confidence,
                  "A forked child tried to use CUDA after its parent had started it, which the "
                  "driver does not allow."};
  if (const Error* error = child != nullptr ? error_from_inherited_driver(*child) : nullptr) {
    verdict.evidence.push_back(fmt::format("In pid {}, forked from pid {}, {}.", child->pid,
                                           child->evidence.initialised_by, error->text()));
  }
  const std::string place =
      parent != nullptr && parent->evidence.first_init ? where_initialised(*parent) : "";
  if (!place.empty())
    verdict.evidence.push_back(fmt::format("The parent started CUDA at {}.", place));
  verdict.ruled_out.emplace_back("Not the driver or the GPU, which the parent could use.");
  verdict.advice.push_back({fmt::format(
      "Start children with spawn, as in multiprocessing.set_start_method(\"spawn\"), or "
      "put off {} until after the fork.",
      place.empty() ? "the first use of CUDA" : "that line")});
  return verdict;
}

std::optional<Verdict> rules::fork_after_init(const Case& facts) {
  const Process& process = facts.process;
  if (!process.ending.failed() || process.has_fault()) return std::nullopt;
  // PyTorch notices by itself, and its workers pass the exception on to their parent.
  const bool is_said =
      process.evidence.exception_mentions("re-initialize cuda in forked subprocess");
  const Error* error = error_from_inherited_driver(process);
  if (!is_said && (error == nullptr || error->outcome != Outcome::kUnrecovered))
    return std::nullopt;
  return process.evidence.initialised_by != 0
             ? fork_verdict(nullptr, &process, Confidence::kCertain)
             : fork_verdict(&process, nullptr, Confidence::kCertain);
}

}  // namespace gpushim
