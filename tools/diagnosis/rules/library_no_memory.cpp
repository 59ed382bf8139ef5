#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"

namespace gpushim::rules {
namespace {

std::optional<Confidence> blame_mapping(const Case& facts, const Load& load) {
  const Process& process = facts.process;
  if (!load.lacks_memory) return std::nullopt;
  // The runtime words this as having no driver, or an old one.
  const bool left_no_driver = is_driver(common::library_family(load.missing)) &&
                              process.evidence.driver() == nullptr && !process.ending.killed() &&
                              may_have_ended_it(load.time, process.ending, process.evidence);
  return left_no_driver ? Confidence::kLikely : blame_load(facts, load);
}

std::vector<Advice> remedies(const Process& process, const Load& load) {
  if (process.ran_on_windows) {
    return {
        {"Each process that loads these DLLs commits gigabytes of memory, used or not. Start "
         "fewer workers (num_workers in PyTorch), or enlarge the paging file."}};
  }
  std::vector<Advice> advice = {
      {"Lift any limit on address space, of which CUDA's libraries need gigabytes:", "ulimit -v"}};
  if (contains(load.loader_text, "failed to map segment")) {
    advice.push_back({"The loader says the same of a file on a mount with the noexec option:",
                      "findmnt --options noexec"});
  }
  return advice;
}

}  // namespace

std::optional<Verdict> library_no_memory(const Case& facts) {
  const Process& process = facts.process;
  for (const Load& load : process.evidence.loads) {
    const std::optional<Confidence> blame = blame_mapping(facts, load);
    if (!blame) continue;
    Verdict verdict{"library-no-memory", *blame,
                    fmt::format("{} was found, but the host would not map it into memory.",
                                base_name(load.missing))};
    verdict.evidence.push_back("The loader said: " + load.loader_text);
    append(verdict.evidence, handle_evidence(facts));
    verdict.ruled_out.emplace_back("Not a missing file, and not the GPU's memory.");
    verdict.advice = remedies(process, load);
    return verdict;
  }
  return std::nullopt;
}

}  // namespace gpushim::rules
