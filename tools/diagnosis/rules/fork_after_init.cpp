#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {
namespace {

const Error* error_from_inherited_driver(const Process& process) {
  if (process.evidence.initialised_by == 0) return nullptr;
  const auto found = std::ranges::find_if(process.errors, [](const Error& error) {
    return error.code == kNotInitialized && error.outcome <= Outcome::kIgnored;
  });
  return found != process.errors.end() ? &*found : nullptr;
}

// The user's line, which is often an import, and the library's line under it.
std::string where_initialised(const Process& process) {
  const std::string place = process.place(*process.evidence.first_init);
  const std::vector<Frame> frames = process.evidence.first_init->python_frames();
  const auto imported = std::ranges::find(frames, "<module>", &Frame::function);
  const std::string inner =
      imported != frames.end() ? place_text(*imported, process.directory) : place;
  return inner == place ? place : fmt::format("{}, which ran {}", place, inner);
}

// `parent` is null if it left no trace.
Verdict explain(const Process* parent, const Process& child, Confidence confidence) {
  Verdict verdict(Cause::kForkAfterInit, confidence,
                  "A forked subprocess tried to use CUDA after its parent had initialized CUDA, "
                  "which is not allowed.");
  if (const Error* error = error_from_inherited_driver(child)) {
    verdict.because("In pid {}, forked from pid {}, {}.", child.pid, child.evidence.initialised_by,
                    error->text());
  }
  const Stack started = parent != nullptr ? parent->evidence.first_init.value_or(Stack{}) : Stack{};
  if (!started.empty())
    verdict.because("The parent initialized CUDA at {}.", where_initialised(*parent));
  // Where the child used it, if that is known.
  const bool has_own_line = parent != &child && !child.ending.exceptions.empty();
  verdict.stack = has_own_line ? child.ending.exceptions[0].stack : started;

  verdict.advise(
      "Start subprocesses with spawn: multiprocessing.set_start_method(\"spawn\"). Or do not use "
      "the GPU in them, or delay the parent's first use of CUDA until after the fork.");
  return verdict;
}

const Rule kRule([](const Case& facts) -> Proposal {
  const Process& process = facts.process;
  const uint32_t ancestor = facts.evidence.initialised_by;
  const Error* error = error_from_inherited_driver(process);
  // PyTorch notices by itself, and its workers pass the exception on to their parent.
  if (!facts.symptom.is_fault() &&
      (facts.exceptions.is_about(Topic::kForkedCuda) ||
       (error != nullptr && error->outcome == Outcome::kUnrecovered))) {
    return explain(ancestor != 0 ? facts.job.find(ancestor, process) : &process, process, kCertain);
  }
  // A pool's worker survives the error, and hands it to its parent to die of.
  if (!facts.symptom.gave_up() || process.failure) return {};
  for (const Member& each : facts.job.members()) {
    const Process& child = each.process;
    error = error_from_inherited_driver(child);
    if (error != nullptr && facts.job.find(child.evidence.initialised_by, child) == &process &&
        facts.ending.may_be_due_to(error->record.time)) {
      return explain(&process, child, kLikely);
    }
  }
  return {};
});

}  // namespace
}  // namespace gpushim::rules
