#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

// TensorFlow tries each library as it starts, and fails much later, if at all, for want of one.
std::optional<Confidence> blame_early_load(const Case& facts, const Load& load) {
  const Evidence& evidence = facts.evidence;
  const LibraryFamily* family = common::library_family(load.name);
  if (family == nullptr || load.was_replaced || !facts.symptom.gave_up() ||
      facts.symptom.code() != 0)
    return {};
  const bool is_whole_missing =
      std::ranges::count(evidence.libraries, family, &Library::family) == 0;
  if (is_implicated(facts, *family) &&
      (is_whole_missing || facts.exceptions.is_about(Topic::kCudnnPart)))
    return kLikely;
  const bool left_gpu_unused = evidence.first_init && !evidence.first_context &&
                               !facts.exceptions.empty() && facts.ending.may_be_due_to(load.time);
  return is_whole_missing && left_gpu_unused ? std::optional(kPossible) : std::nullopt;
}

void advise(const Case& facts, std::string_view file, Verdict& verdict) {
  const bool is_windows = facts.process.ran_on_windows;
  const LibraryFamily* family = common::library_family(file);
  const auto part = std::ranges::find(facts.evidence.libraries, family, &Library::family);
  // Its other parts were found by their paths, and the loader does not search beside them.
  if (part != facts.evidence.libraries.end() && !is_windows) {
    const std::string folder(folder_of(part->real_path));
    return verdict.rerun(
        fmt::format("{} should lie beside {}. If it does not, reinstall {}. If it does:", file,
                    part->text(), family->product),
        {.environment = {{"LD_LIBRARY_PATH", folder, Variable::Change::kPrependFolder}}});
  }
  const char* search =
      is_windows ? "PATH, and in Python give it to os.add_dll_directory() before the import"
                 : "LD_LIBRARY_PATH";
  if (file == "zlibwapi.dll") {
    return verdict.advise(
        "cuDNN 8 for Windows needs zlib's 64-bit zlibwapi.dll, and may not include it. Once it is "
        "installed, put its folder on {}.",
        search);
  }
  std::string wheel(family != nullptr ? family->wheel : "");
  std::ranges::replace(wheel, '_', '-');
  verdict.advise(
      "Install {}, in the major version that the file's name has{}. If it is installed, put its "
      "folder on {}.",
      family != nullptr ? family->product : file,
      wheel.empty() ? "" : " (its wheels' names begin with " + wheel + ")", search);
}

const Rule kRule([](const Case& facts) -> Proposal {
  const Load* culprit = nullptr;
  Confidence confidence = kPossible;
  for (const Load& load : facts.evidence.loads) {
    const bool is_driver = common::is_driver(common::library_family(load.missing));
    if (load.missing.empty() || load.lacks_memory || (is_driver && facts.evidence.missing_driver()))
      continue;
    std::optional<Confidence> blame = blame_load(facts, load);
    if (!blame) blame = blame_early_load(facts, load);
    // Of several names for one library, the last to be tried is the least particular.
    if (!blame || *blame > confidence) continue;
    culprit = &load;
    confidence = *blame;
  }
  if (culprit == nullptr) return {};

  const std::string_view file = base_name(culprit->missing);
  Verdict verdict(Cause::kLibraryMissing, confidence, "{} could not be loaded.", file);
  verdict.stack = culprit->stack;
  if (!culprit->loader_text.empty()) verdict.because("The loader said: {}", culprit->loader_text);
  if (base_name(culprit->name) != file) verdict.because("It is needed by {}.", culprit->name);
  cite_error(facts, verdict);
  if (facts.ending.crashed()) cite_libraries(facts, nullptr, verdict);
  advise(facts, file, verdict);
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
