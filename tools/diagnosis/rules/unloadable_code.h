// What the rules about code that the driver would not load have in common.
#pragma once

#include "tools/diagnosis/rules/case.h"

namespace gpushim {

struct UnloadableCode {
  // Null if only Python's exception tells of it.
  const Error* error = nullptr;
  Confidence confidence = Confidence::kCertain;
  // The file that holds the code, if known, and whether that was only inferred from the stack.
  std::string owner;
  bool is_owner_inferred = false;
  std::vector<format::ImageTarget> targets;
  std::string jit_log;

  // "the package torch (/site-packages/torch/lib/libtorch_cuda.so)", the file, or "the code".
  std::string subject() const;
  // The error, the owner if inferred, and the compiler's log.
  std::vector<std::string> evidence(const Case& facts) const;
};

// The code whose failure to load with this error ended the process. `message` is the runtime's
// text for the error.
std::optional<UnloadableCode> find_unloadable_code(const Case& facts, int32_t code,
                                                   std::string_view message);

}  // namespace gpushim
