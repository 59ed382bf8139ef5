#include <fmt/core.h>

#include <algorithm>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"

namespace gpushim::rules {
namespace {

bool has_loaded(const Evidence& evidence, const LibraryFamily* family) {
  return std::any_of(evidence.libraries.begin(), evidence.libraries.end(),
                     [&](const Library& library) { return library.family == family; });
}

// TensorFlow tries each library as it starts, and fails much later, if at all, for want of one.
std::optional<Confidence> blame_early_load(const Case& facts, const Load& load) {
  const Process& process = facts.process;
  const Evidence& evidence = process.evidence;
  const LibraryFamily* family = common::library_family(load.name);
  if (family == nullptr || load.was_replaced || !process.ending.failed() ||
      process.ending.killed() || facts.fatal_driver_error() != nullptr) {
    return std::nullopt;
  }
  const bool is_whole_missing = !has_loaded(evidence, family);
  if (is_implicated(facts, *family) &&
      (is_whole_missing || evidence.exception_mentions("sublibrary"))) {
    return Confidence::kLikely;
  }
  const bool left_gpu_unused = evidence.first_init && facts.trace.contexts.empty() &&
                               !evidence.exceptions.empty() && evidence.may_have_failed_over_gpu();
  return is_whole_missing && left_gpu_unused ? std::optional(Confidence::kPossible) : std::nullopt;
}

std::string who_asked(const Process& process, const Load& load) {
  const std::string place = process.place(load.stack);
  const std::string where = place.empty() ? "" : " at " + place;
  if (base_name(load.name) == base_name(load.missing)) {
    return where.empty() ? "" : fmt::format("It was asked for{}.", where);
  }
  return fmt::format("It is needed by {}{}.", load.name,
                     where.empty() ? "" : ", asked for" + where);
}

std::vector<Advice> remedies(const Case& facts, const Load& load) {
  const std::string_view file = base_name(load.missing);
  const LibraryFamily* family = common::library_family(file);
  for (const Library& library : facts.process.evidence.libraries) {
    // Its other parts were found by their paths, and the loader does not search beside them.
    if (library.family == family && !facts.process.ran_on_windows) {
      return {{fmt::format("{} should lie beside {}. If it does not, reinstall {}. If it does:",
                           file, library.text(), family->product),
               facts.rerun("LD_LIBRARY_PATH=" + shell_word(folder_of(library.real_path)) +
                           "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")}};
    }
  }
  const char* search =
      facts.process.ran_on_windows
          ? "PATH, and in Python give it to os.add_dll_directory() before the import"
          : "LD_LIBRARY_PATH";
  if (file == "zlibwapi.dll") {
    return {
        {fmt::format("cuDNN 8 for Windows needs zlib's 64-bit zlibwapi.dll, and may not include "
                     "it. Once it is installed, put its folder on {}.",
                     search)}};
  }
  std::string wheel = family != nullptr ? std::string(family->wheel) : "";
  std::replace(wheel.begin(), wheel.end(), '_', '-');
  return {{fmt::format(
      "Install {}, in the major version that the file's name has{}. If it is "
      "installed, put its folder on {}.",
      family != nullptr ? family->product : file,
      wheel.empty() ? "" : fmt::format(" (its wheels' names begin with {})", wheel), search)}};
}

}  // namespace

std::optional<Verdict> library_missing(const Case& facts) {
  const Process& process = facts.process;
  const Load* culprit = nullptr;
  Confidence confidence = Confidence::kPossible;
  for (const Load& load : process.evidence.loads) {
    if (load.missing.empty() || load.lacks_memory) continue;
    std::optional<Confidence> blame = blame_load(facts, load);
    if (!blame) blame = blame_early_load(facts, load);
    // Of several names for one library, the last to be tried is the least particular.
    if (blame && *blame <= confidence) {
      culprit = &load;
      confidence = *blame;
    }
  }
  if (culprit == nullptr) return std::nullopt;

  Verdict verdict{"library-missing", confidence,
                  fmt::format("{} could not be loaded.", base_name(culprit->missing))};
  if (!culprit->loader_text.empty()) {
    verdict.evidence.push_back("The loader said: " + culprit->loader_text);
  }
  if (std::string who = who_asked(process, *culprit); !who.empty()) verdict.evidence.push_back(who);
  append(verdict.evidence, handle_evidence(facts));
  if (process.ending.crashed()) append(verdict.evidence, library_evidence(process, nullptr));
  rule_out_memory(facts, verdict);
  verdict.advice = remedies(facts, *culprit);
  return verdict;
}

}  // namespace gpushim::rules
