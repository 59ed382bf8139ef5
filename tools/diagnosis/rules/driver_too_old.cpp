#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

struct Need {
  Version cuda;
  std::string evidence;
};

// cuBLAS is numbered as CUDA is, and has a runtime of its own inside.
std::optional<Need> unmet_need(const Case& facts, Version driver) {
  // Windows names the runtimes up to 11 as cudart64_110.dll.
  constexpr uint32_t kImplausibleMajor = 90;
  for (const Library& library : facts.evidence.libraries) {
    const std::optional<Version> version = parse_version(library.version);
    const bool is_runtime = library.family->stem == "cudart";
    if (!version || version->major >= kImplausibleMajor) continue;
    const Version cuda = is_runtime ? *version : Version{version->major, 0};
    if ((is_runtime || library.family->stem == "cublas") && !runtime_starts_on(cuda, driver)) {
      return Need{cuda, loaded_text(facts, library)};
    }
  }
  // A runtime that is linked statically shows only in its calls. It looks up every function that
  // the driver has, and then calls cuInit unless it is too new for it.
  const auto called = [&](const char* call) { return facts.process.activity.calls.contains(call); };
  if (facts.process.newest_cuda_asked < facts.process.driver_version ||
      !called("cuDriverGetVersion") || !called("cuGetExportTable") || called("cuInit")) {
    return {};
  }
  return Need{{driver.major + 1, 0},
              "A statically linked CUDA runtime checked the driver's version, and then did not "
              "start CUDA."};
}

Proposal lacks_call(const Case& facts, const Error& error) {
  const bool is_unbound = error.code == kSymbolNotFound && !facts.process.driver_path.empty() &&
                          error.record.kind != format::EventKind::kModuleLoad &&
                          !error.call.starts_with("cuLink");
  if (error.code != kCallRequiresNewerDriver && !is_unbound) return {};
  Verdict verdict(Cause::kDriverTooOld, kCertain, "The NVIDIA driver is too old to support {}.",
                  error.call);
  cite_error(facts, verdict);
  cite_driver(facts, verdict);
  verdict.advise(
      "Upgrade the driver, or install a build of the program for the CUDA version that "
      "`nvidia-smi` shows.");
  return verdict;
}

// The runtime compares the versions itself, so usually no call to the driver fails.
const Rule kRule([](const Case& facts) -> Proposal {
  if (const Error* error = facts.symptom.driver_error) return lacks_call(facts, *error);
  if (facts.process.driver_version == 0 || !facts.symptom.gave_up()) return {};
  const Version driver = cuda_version(facts.process.driver_version);
  const std::optional<Need> need = unmet_need(facts, driver);
  const bool is_said = facts.exceptions.is_about(Topic::kOldDriver);
  // A process that got a context has some runtime that works, and may never use the other.
  const Library* loaded = facts.evidence.driver();
  const bool may_be = !facts.evidence.first_context && loaded != nullptr &&
                      facts.ending.may_be_due_to(loaded->seen);
  if (!need || (!is_said && !may_be)) return {};

  Verdict verdict(Cause::kDriverTooOld, is_said ? kCertain : kLikely,
                  "The NVIDIA driver is too old: the program needs a driver for CUDA {} or later, "
                  "and this one supports up to {}.",
                  need->cuda.major >= 11 ? std::to_string(need->cuda.major) : need->cuda.text(),
                  driver.text());
  verdict.evidence.push_back(need->evidence);
  cite_driver(facts, verdict);

  const std::optional<uint32_t> branch = oldest_driver_branch_for(need->cuda);
  verdict.advise("Upgrade the driver{}, or install the program's build for CUDA {} or older.",
                 branch ? fmt::format(" to {} or later", *branch) : "", driver.text());
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
