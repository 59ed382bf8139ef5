#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  if (facts.symptom.code() != kStubLibrary) return {};
  Verdict verdict(
      Cause::kStubDriver, kCertain,
      "The program loaded the toolkit's stub of the driver, which is only for linking.");
  cite_error(facts, verdict);
  const Library* stub = facts.evidence.driver();
  if (stub != nullptr) {
    verdict.because("The stub is {}{}.", stub->path,
                    stub->real_path != stub->path ? ", a link to " + stub->real_path : "");
  }
  verdict.rule_out("Not the GPU or the real driver: neither was reached.");
  if (const std::optional<Rerun> rerun = rerun_without(facts, stub)) {
    verdict.rerun("Take its folder off LD_LIBRARY_PATH:", *rerun);
  } else {
    verdict.advise(
        "Take the stub's folder out of the program's RUNPATH and /etc/ld.so.conf.d, or remove the "
        "link to it.");
  }
  return verdict;
});

}  // namespace gpushim::rules
