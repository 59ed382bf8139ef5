#include "tools/facts/limitations.h"

#include <fmt/core.h>

#include "tools/base/words.h"

namespace gpushim {
namespace {

using format::NoteKind;

constexpr size_t kLongestName = 200;

// Empty for a note that is no limitation.
std::string sentence_of(const Trace& trace, const format::NoteRecord& note) {
  const std::string_view name = trace.text(note.name).substr(0, kLongestName);
  switch (note.kind) {
    case NoteKind::kLimitation:
      return std::string(trace.text(note.value).substr(0, 4096));
    case NoteKind::kMarkersUnavailable:
      return fmt::format(
          "GPUSHIM_BLAME=markers had no effect: this driver cannot report when each kernel "
          "finishes ({} returned {}).",
          name, note.number);
    case NoteKind::kThinnedRun:
      return fmt::format(
          "Traces of this run's earlier processes, which {}, were deleted to save space. Set "
          "GPUSHIM_DIR to a folder of your own to keep them all.",
          note.number == 0 ? "had not failed" : "failed in the same way as others");
    case NoteKind::kNoUnwinder:
      return "Native (C++) stacks were not recorded: the folder gpushim-libs, which belongs beside "
             "libgpushim.so, is missing or cannot be loaded.";
    case NoteKind::kPoolNotKnownToRetry:
      return fmt::format(
          "GPUSHIM_GROWTH=strict acted as \"on\" for {}: this build is stripped or too old, so "
          "gpushim cannot be sure that it retries a refused allocation.",
          name);
    case NoteKind::kExitStatusUnknown:
      return "The exit status is not known, and is shown as 0: only `gpushim run` can record it "
             "here.";
    default:
      return "";
  }
}

}  // namespace

void add_limitations(const Trace& trace, std::vector<std::string>& warnings) {
  std::vector<std::string> unwrapped;
  for (const format::NoteRecord& note : trace.notes) {
    if (note.kind == NoteKind::kUnwrappedCall) {
      unwrapped.emplace_back(trace.text(note.name).substr(0, kLongestName));
    } else if (std::string sentence = sentence_of(trace, note); !sentence.empty()) {
      warnings.push_back(std::move(sentence));
    }
  }
  if (unwrapped.empty()) return;
  constexpr size_t kNamed = 3;
  const size_t count = unwrapped.size();
  if (count > kNamed) {
    unwrapped.resize(kNamed);
    unwrapped.emplace_back("...");
  }
  warnings.push_back(
      fmt::format("The program called {} that gpushim does not know, and so did not record: {}",
                  counted(count, "driver function"), joined(unwrapped, ", ")));
}

}  // namespace gpushim
