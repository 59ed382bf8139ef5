#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  for (const Load& load : facts.evidence.loads) {
    if (!load.lacks_memory) continue;
    // The runtime words this as having no driver, or an old one.
    const bool left_no_driver = is_driver(common::library_family(load.missing)) &&
                                facts.evidence.driver() == nullptr && facts.symptom.gave_up() &&
                                facts.ending.may_be_due_to(load.time);
    const std::optional<Confidence> blame = left_no_driver ? kLikely : blame_load(facts, load);
    if (!blame) continue;
    Verdict verdict(
        Cause::kLibraryNoMemory, *blame,
        "The library {} was found, but the operating system refused to load it into memory.",
        base_name(load.missing));
    verdict.stack = load.stack;
    verdict.because("The dynamic linker said: {}", load.loader_text);
    if (const auto available = facts.evidence.host_available) {
      verdict.because("The host had {} of RAM available.", bytes_text(*available));
    }
    if (facts.symptom.error != nullptr) verdict.because("{}.", facts.symptom.error->text());
    verdict.rule_out("Not a missing file, and not the GPU's memory.");
    if (facts.process.ran_on_windows) {
      verdict.advise(
          "Start fewer workers (num_workers in PyTorch), or enlarge Windows' paging file. Each "
          "process that loads the CUDA DLLs reserves gigabytes of memory, used or not.");
    } else {
      verdict.suggest(
          "Remove any limit on virtual memory, of which CUDA's libraries need gigabytes. This "
          "should print `unlimited`:",
          "ulimit -v");
      verdict.suggest(
          "Check that the library is not on a filesystem mounted with noexec. This lists those:",
          "findmnt --options noexec");
    }
    return verdict;
  }
  return {};
});

}  // namespace gpushim::rules
