#include "tools/diagnosis/rules/unloadable_code.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"

namespace gpushim {
namespace {

bool launched_after(const Trace& trace, format::Time time) {
  return std::any_of(trace.events.begin(), trace.events.end(), [&](const auto& event) {
    return event.time > time && event.result == 0 &&
           (event.kind == format::EventKind::kLaunch ||
            event.kind == format::EventKind::kGraphLaunch);
  });
}

void read_image(const Trace& trace, UnloadableCode& found) {
  const Error& error = *found.error;
  const format::ImageRecord* latest = nullptr;
  for (const format::ImageRecord& image : trace.images) {
    // It is recorded within the call that fails. An earlier one is some other call's.
    constexpr uint64_t kWithinCall = 1'000'000'000;
    if (image.code == error.code && image.thread == error.record.thread &&
        image.time <= error.record.time && error.record.time - image.time < kWithinCall &&
        (latest == nullptr || image.time > latest->time)) {
      latest = &image;
    }
  }
  // Images that found no room may have come later than any that did.
  if (latest == nullptr || error.is_launch() ||
      trace.section(format::Section::kImages).dropped != 0) {
    return;
  }
  found.owner = trace.text(latest->owner).substr(0, 4096);
  found.jit_log = trace.text(latest->jit_log).substr(0, 4096);
  for (const format::ImageTarget& target : latest->targets) {
    if (target.architecture == 0) break;
    found.targets.push_back(target);
  }
}

// Whatever launches a kernel through the runtime was compiled with it.
void infer_owner(UnloadableCode& found) {
  bool has_met_runtime = false;
  const NativeCall* call = found.error->stack.native;
  for (size_t depth = 0; call != nullptr && depth < format::kMaxStackDepth; ++depth) {
    const common::LibraryFamily* family = common::library_family(call->module->path());
    if (family == nullptr || family->stem != "cudart") break;
    has_met_runtime = true;
    call = call->caller;
  }
  if (call == nullptr || !has_met_runtime) return;
  found.owner = call->module->path();
  found.is_owner_inferred = true;
}

}  // namespace

std::string UnloadableCode::subject() const {
  constexpr std::string_view kPackages = "-packages/";
  if (owner.empty()) return "the code";
  const size_t at = owner.rfind(kPackages);
  if (at == std::string::npos) return owner;
  const std::string inside = owner.substr(at + kPackages.size());
  return fmt::format("the package {} ({})", inside.substr(0, inside.find_first_of("/.")),
                     base_name(owner));
}

std::vector<std::string> UnloadableCode::evidence(const Case& facts) const {
  constexpr size_t kLongestLog = 300;
  std::vector<std::string> sentences = handle_evidence(facts);
  if (error != nullptr && sentences.empty()) sentences.push_back(error->text() + '.');
  if (is_owner_inferred) sentences.emplace_back("The file is inferred from the call's stack.");
  if (!jit_log.empty()) {
    sentences.push_back("The compiler said: " +
                        clipped(joined(split(jit_log, '\n'), " "), kLongestLog));
  }
  return sentences;
}

std::optional<UnloadableCode> find_unloadable_code(const Case& facts, int32_t code,
                                                   std::string_view message) {
  const Process& process = facts.process;
  UnloadableCode found;
  found.error = facts.fatal_driver_error();
  if (found.error != nullptr && found.error->code != code) return std::nullopt;
  if (found.error == nullptr) {
    // The runtime keeps the error of a load to itself, and other work succeeds, until one of those
    // kernels is launched. Libraries also load code that they never use.
    if (facts.fatal_error() != nullptr || process.ending.killed()) return std::nullopt;
    for (const Error& error : process.errors) {
      if (error.code == code) found.error = &error;
    }
    const bool was_last =
        found.error != nullptr && process.evidence.exceptions.empty() &&
        may_have_ended_it(found.error->record.time, process.ending, process.evidence) &&
        !launched_after(facts.trace, found.error->record.time);
    if (!was_last && !process.evidence.exception_mentions(message)) return std::nullopt;
    if (was_last) found.confidence = Confidence::kLikely;
  }
  if (found.error != nullptr) {
    read_image(facts.trace, found);
    if (found.owner.empty()) infer_owner(found);
  }
  return found;
}

}  // namespace gpushim
