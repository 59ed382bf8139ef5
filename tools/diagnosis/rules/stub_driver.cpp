#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  if (facts.symptom.code() != kStubLibrary) return {};
  Verdict verdict(Cause::kStubDriver, kCertain,
                  "The program loaded the CUDA toolkit's stub libcuda, which is only for linking, "
                  "instead of the real driver.");
  cite_error(facts, verdict);
  const Library* stub = facts.evidence.driver();
  if (stub != nullptr) {
    verdict.because("The stub is {}{}.", stub->path,
                    stub->real_path != stub->path ? ", a link to " + stub->real_path : "");
  }

  if (const std::optional<Rerun> rerun = rerun_without(facts, stub)) {
    verdict.rerun("Take the stub's folder off LD_LIBRARY_PATH:", *rerun);
  } else {
    verdict.advise(
        "Take the stub's folder out of the program's RUNPATH and /etc/ld.so.conf.d, or remove the "
        "symlink to it.");
  }
  return verdict;
});

}  // namespace gpushim::rules
