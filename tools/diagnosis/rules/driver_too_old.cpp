#include <fmt/core.h>

#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

struct Need {
  Version cuda;
  std::string evidence;
};

// cuBLAS is numbered as CUDA is, and has a runtime of its own inside.
std::optional<Need> unmet_need(const Case& facts, Version driver) {
  const Process& process = facts.process;
  for (const Library& library : process.evidence.libraries) {
    const std::optional<Version> version = parse_version(library.version);
    const bool is_runtime = library.family->stem == "cudart";
    // Windows names the runtimes up to 11 as cudart64_110.dll.
    constexpr uint32_t kImplausibleMajor = 90;
    if (!version || version->major >= kImplausibleMajor ||
        (!is_runtime && library.family->stem != "cublas")) {
      continue;
    }
    const Version cuda = is_runtime ? *version : Version{version->major, 0};
    if (!runtime_starts_on(cuda, driver)) {
      return Need{cuda, fmt::format("Loaded {}{}.", library.text(), origin_text(process, library))};
    }
  }
  // A runtime that is linked statically shows only in its calls. It looks up every function that
  // the driver has, and then calls cuInit unless it is too new for it.
  const auto called = [&](const char* call) { return process.activity.calls.contains(call); };
  if (facts.trace.process.newest_cuda_asked < process.driver_version ||
      !called("cuDriverGetVersion") || !called("cuGetExportTable") || called("cuInit")) {
    return std::nullopt;
  }
  return Need{
      {driver.major + 1, 0},
      "A CUDA runtime that is linked in asked the driver for its version, and went no further."};
}

std::optional<Verdict> lacks_call(const Case& facts, const Error& error) {
  const bool is_unbound = error.code == kSymbolNotFound && !facts.process.driver_path.empty() &&
                          error.record.kind != format::EventKind::kModuleLoad &&
                          !error.call.starts_with("cuLink");
  if (error.code != kCallRequiresNewerDriver && !is_unbound) return std::nullopt;
  Verdict verdict{"driver-too-old",
                  Confidence::kCertain,
                  fmt::format("The driver is too old for {}.", error.call),
                  {error.text() + '.'}};
  append(verdict.evidence, driver_evidence(facts.process));
  verdict.advice.push_back({"Upgrade the driver, or use a build for the CUDA that it supports."});
  return verdict;
}

}  // namespace

// The runtime compares the versions itself, so usually no call to the driver fails.
std::optional<Verdict> driver_too_old(const Case& facts) {
  const Process& process = facts.process;
  if (const Error* error = facts.fatal_driver_error()) return lacks_call(facts, *error);
  if (process.driver_version == 0 || process.ending.killed()) return std::nullopt;
  const Version driver = cuda_version(process.driver_version);
  const std::optional<Need> need = unmet_need(facts, driver);
  // A process that got a context has some runtime that works, and may never use the other.
  const bool is_said = process.evidence.exception_mentions("driver version is insufficient") ||
                       process.evidence.exception_mentions("driver on your system is too old");
  const Library* loaded = process.evidence.driver();
  const bool may_be = facts.trace.contexts.empty() && loaded != nullptr &&
                      may_have_ended_it(loaded->seen, process.ending, process.evidence);
  if (!need || (!is_said && !may_be)) return std::nullopt;

  Verdict verdict{
      "driver-too-old",
      is_said ? Confidence::kCertain : Confidence::kLikely,
      fmt::format(
          "The program needs a driver for CUDA {} or later, and this one supports up to {}.",
          need->cuda.major >= 11 ? std::to_string(need->cuda.major) : need->cuda.text(),
          driver.text()),
      {need->evidence}};
  append(verdict.evidence, driver_evidence(process));
  verdict.ruled_out.emplace_back("Not a missing driver, which gives the same message.");
  const std::optional<uint32_t> branch = oldest_driver_branch_for(need->cuda);
  verdict.advice.push_back(
      {fmt::format("Upgrade the driver{}, or install the program's build for CUDA {} or older.",
                   branch ? fmt::format(" to {} or later", *branch) : "", driver.text())});
  return verdict;
}

}  // namespace gpushim::rules
