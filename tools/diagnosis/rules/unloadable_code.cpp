#include "tools/diagnosis/rules/unloadable_code.h"

namespace gpushim::rules {
namespace {

// Whatever launches a kernel through the runtime was compiled with it.
std::string caller_of_runtime(const Stack& stack) {
  for (const NativeCall* call = stack.native; call != nullptr; call = call->caller) {
    const LibraryFamily* family = common::library_family(call->module->path());
    if (family == nullptr || family->stem != "cudart")
      return call != stack.native ? call->module->path() : "";
  }
  return {};
}

}  // namespace

std::string UnloadableCode::subject() const {
  constexpr std::string_view kPackages = "-packages/";
  const size_t at = image.owner.rfind(kPackages);
  if (at == std::string::npos) return image.owner.empty() ? "the code" : image.owner;
  const std::string inside = image.owner.substr(at + kPackages.size());
  return fmt::format("the package {} ({})", inside.substr(0, inside.find_first_of("/.")),
                     base_name(inside));
}

void UnloadableCode::describe(const Case& facts, Verdict& verdict) const {
  constexpr size_t kLongestLog = 300;
  cite_error(facts, verdict);
  if (error != nullptr && facts.symptom.error == nullptr) verdict.because("{}.", error->text());
  if (is_owner_inferred)
    verdict.because(
        "gpushim took the file's name from the failing call's stack trace, so it may be wrong.");
  if (image.jit_log.empty()) return;
  verdict.because("The compiler said: {}",
                  clipped(joined(split(image.jit_log, '\n'), " "), kLongestLog));
}

std::optional<UnloadableCode> find_unloadable_code(const Case& facts, int32_t code, Topic topic) {
  const Symptom& symptom = facts.symptom;
  if (!symptom.gave_up() || (symptom.error != nullptr && symptom.code() != code)) return {};
  UnloadableCode found{symptom.driver_error};
  if (found.error == nullptr) {
    // The runtime keeps the error of a load to itself, and other work succeeds, until one of those
    // kernels is launched. Libraries also load code that they never use.
    for (const Error& error : facts.process.errors) {
      if (error.code == code) found.error = &error;
    }
    const bool was_last = found.error != nullptr && facts.exceptions.empty() &&
                          facts.ending.may_be_due_to(found.error->record.time) &&
                          facts.process.activity.last_launch <= found.error->record.time;
    if (!was_last && !facts.exceptions.is_about(topic)) return {};
    if (was_last) found.confidence = kLikely;
  }
  if (found.error == nullptr) return found;
  found.image = found.error->image;
  if (!found.image.owner.empty()) return found;
  found.image.owner = caller_of_runtime(found.error->stack);
  found.is_owner_inferred = !found.image.owner.empty();
  return found;
}

}  // namespace gpushim::rules
