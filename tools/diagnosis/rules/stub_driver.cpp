#include <fmt/core.h>

#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {

std::optional<Verdict> stub_driver(const Case& facts) {
  const Error* error = facts.fatal_driver_error();
  if (error == nullptr || error->code != kStubLibrary) return std::nullopt;
  const Process& process = facts.process;
  const Library* stub = process.evidence.driver();
  Verdict verdict{"stub-driver",
                  Confidence::kCertain,
                  "The program loaded the toolkit's stub of the driver, which is only for linking.",
                  {error->text() + '.'},
                  {"Not the GPU or the real driver: neither was reached."}};
  std::optional<std::string> rerun;
  if (stub != nullptr) {
    verdict.evidence.push_back(
        fmt::format("The stub is {}{}.", stub->path,
                    stub->real_path != stub->path ? ", a link to " + stub->real_path : ""));
    rerun = rerun_without_folder_of(facts, stub->path);
  }
  verdict.advice.push_back(
      rerun ? Advice{"Take its folder off LD_LIBRARY_PATH:", *rerun}
            : Advice{"Take the stub's folder out of the program's RUNPATH and /etc/ld.so.conf.d, "
                     "or remove the link to it."});
  return verdict;
}

}  // namespace gpushim::rules
