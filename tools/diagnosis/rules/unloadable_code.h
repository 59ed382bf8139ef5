// What the rules about code that the driver would not load have in common.
#pragma once

#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {

struct UnloadableCode {
  // Null if only Python's exception tells of it.
  const Error* error = nullptr;
  Confidence confidence = kCertain;
  Image image{};
  bool is_owner_inferred = false;

  // "the package torch (libtorch_cuda.so)", the file, or "the code".
  std::string subject() const;
  // Adds the error, the owner if inferred, and the compiler's log.
  void describe(const Case& facts, Verdict& verdict) const;
};

// The code whose failure to load with this error ended the process. `topic` is the runtime's text
// for the error.
std::optional<UnloadableCode> find_unloadable_code(const Case& facts, int32_t code, Topic topic);

}  // namespace gpushim::rules
