#include "tools/diagnosis/rules/host.h"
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

// The version of the same library that the environment has, if its major is another.
std::string other_release(const Case& facts, std::string_view file) {
  const LibraryFamily* family = common::library_family(file);
  const std::optional<Version> wanted = parse_version(version_in_name(file));
  if (family == nullptr || !wanted) return {};
  const bool is_numbered_as_cuda = family->stem == "cudart" || family->stem == "cublas";
  std::string other;
  for (const Library& library : facts.evidence.libraries) {
    const std::optional<Version> version = parse_version(library.version);
    if (library.family != family || !version) continue;
    if (version->major == wanted->major) return {};
    other = fmt::format("{} {}", is_numbered_as_cuda ? "CUDA" : family->product, version->major);
  }
  const std::optional<Version> cuda = parse_version(host_of(facts).text(fact::kTorchCuda));
  if (other.empty() && cuda && cuda->major != wanted->major && is_numbered_as_cuda)
    other = fmt::format("CUDA {}", cuda->major);
  return other;
}

// cuDNN 8 and some bindings ask for the name that only a toolkit or a development package installs.
Proposal missing_link_to_driver(const Case& facts) {
  const Library* driver = facts.evidence.driver();
  if (driver == nullptr || facts.evidence.loads.empty() || !facts.symptom.gave_up() ||
      facts.symptom.code() != 0)
    return {};
  const Load& load = facts.evidence.loads.back();
  const bool is_last_deed = facts.ending.crashed() && !went_on_after(facts, load.time) &&
                            facts.ending.came_soon_after(load.time);
  if (load.missing != "libcuda.so" || load.loader_text.empty() ||
      !(is_last_deed || facts.exceptions.quotes(load.loader_text)))
    return {};
  Verdict verdict(Cause::kLibraryMissing, kLikely,
                  "The driver is installed as libcuda.so.1, but something tried to load it as "
                  "libcuda.so, a symlink that is not on the library path.");
  verdict.stack = load.stack;
  verdict.kind = "driver-link";
  verdict.because("The dynamic linker said: {}", load.loader_text);
  const std::string folder(folder_of(driver->path));
  if (contains(folder, "/wsl/")) {
    verdict.rerun("Rerun with WSL's driver folder, which has that symlink, on the library path:",
                  {.environment = {
                       {"LD_LIBRARY_PATH", "/usr/lib/wsl/lib", Variable::Change::kPrependFolder}}});
  } else {
    verdict.suggest("Create the symlink:",
                    "sudo ln -s " + shell_command({driver->path, folder + "/libcuda.so"}));
  }
  return verdict;
}

void advise(const Case& facts, std::string_view file, Verdict& verdict) {
  const bool is_windows = facts.process.ran_on_windows;
  const LibraryFamily* family = common::library_family(file);
  const auto part = std::ranges::find(facts.evidence.libraries, family, &Library::family);
  const std::string other = other_release(facts, file);
  if (!other.empty()) {
    verdict.kind = "other-release";
    verdict.because("This environment has {}, and the file belongs to a different major version.",
                    other);
    verdict.advise(
        "Reinstall the package that needs {}, choosing its build for {}, which this environment "
        "has.",
        file, other);
  }
  // Its other parts were found by their paths, and the loader does not search beside them.
  if (part != facts.evidence.libraries.end() && !is_windows && other.empty()) {
    const std::string folder(folder_of(part->real_path));
    return verdict.rerun(
        fmt::format("{} should be in the same folder as {}. If it is not, reinstall {}. If it is, "
                    "rerun with that folder on the library path:",
                    file, part->text(), family->product),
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
      "{} {}, in the major version that the file's name shows{}. If it is installed, put its "
      "folder on {}.",
      other.empty() ? "Install" : "Or install", family != nullptr ? family->product : file,
      wheel.empty() ? "" : " (its pip packages' names begin with " + wheel + ")", search);
}

const Rule kRule([](const Case& facts) -> Proposal {
  if (Proposal link = missing_link_to_driver(facts)) return link;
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
  Verdict verdict(Cause::kLibraryMissing, confidence, "The library {} could not be loaded.", file);
  verdict.stack = culprit->stack;
  if (!culprit->loader_text.empty())
    verdict.because("The dynamic linker said: {}", culprit->loader_text);
  if (base_name(culprit->name) != file) verdict.because("It is needed by {}.", culprit->name);
  cite_error(facts, verdict);
  if (facts.ending.crashed()) cite_libraries(facts, nullptr, verdict);
  advise(facts, file, verdict);
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
