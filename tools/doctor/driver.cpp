// The driver is tried in another process, under the shim, and its trace is judged like a job's.
#include <fmt/core.h>

#include <filesystem>

#include "shim/common/run_folder.h"
#include "tools/base/words.h"
#include "tools/diagnosis/job/report.h"
#include "tools/doctor/checkup.h"
#include "tools/platform/host.h"
#include "tools/platform/probe.h"
#include "tools/trace/cuda_errors.h"
#include "tools/trace/runs.h"

namespace gpushim::doctor {
namespace {

namespace fs = std::filesystem;

class ScratchFolder {
 public:
  ScratchFolder() {
    const uint64_t time = os::now().unix_ns;
    path_ = fs::temp_directory_path() / fmt::format("gpushim-doctor-{}-{}", os::own_pid(), time);
    if (!fs::create_directory(path_)) throw std::runtime_error(path_.string() + " exists");
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

const char* compute_mode_text(int32_t mode) {
  if (mode == kProhibitedMode) return "compute mode: prohibited (no process may use it)";
  return mode == kExclusiveMode ? "compute mode: exclusive (one process at a time)" : "";
}

void describe(const Process& process, Checkup& checkup) {
  const Evidence& evidence = process.evidence;
  const Library* driver = evidence.driver();
  const std::string path = driver != nullptr ? driver->real_path : process.driver_path;
  std::string text = path.empty() ? "No NVIDIA driver could be loaded" : path;
  if (process.driver_version != 0) {
    checkup.driver_cuda = cuda_version(process.driver_version);
    text += ", for CUDA " + checkup.driver_cuda->text();
  }
  if (!evidence.kernel_module.empty()) text += ", kernel module " + evidence.kernel_module;
  checkup.say("Driver", text);

  Section devices{"GPUs", {}};
  for (const Gpu& gpu : evidence.gpus) {
    checkup.capabilities.push_back(gpu.capability);
    devices.rows.push_back({{std::to_string(gpu.record.ordinal)},
                            {gpu.name},
                            {"compute capability " + gpu.capability.text()},
                            {gpu.pci_address},
                            {gpu.record.has_watchdog != 0 ? "limits a kernel's run time" : ""},
                            {compute_mode_text(gpu.record.compute_mode)}});
  }
  checkup.sections.push_back(devices);
}

Verdict unexplained(const os::Probed& probed, const Checkup& checkup) {
  if (!probed.ending) {
    Verdict verdict(Cause::kHang, Confidence::kLikely,
                    "The NVIDIA driver did not start within {} s.", checkup.deadline.count());
    verdict.suggest(
        "Check the system log for a failed GPU (an Xid error, or \"fallen off the bus\"):",
        "dmesg -T | grep NVRM");
    verdict.suggest("A host with many GPUs can be slow to start them. To wait longer:",
                    "gpushim doctor --timeout 300");
    return verdict;
  }
  Verdict verdict(Cause::kUnknown, Confidence::kCertain, "The NVIDIA driver did not start.");
  if (probed.ending->kind == format::Ending::kSignalled) {
    verdict = {Cause::kLibraryCrash, Confidence::kCertain,
               "The NVIDIA driver crashed with {} while starting.",
               signal_name(probed.ending->code)};
  }
  const std::vector<std::string> lines = split(probed.output, '\n');
  if (!lines.empty()) verdict.evidence.push_back(lines.back());
  verdict.advise("Reinstall the driver.");
  return verdict;
}

// An error's usual meaning and next step are about a job's own code, and here there is none.
Verdict refused(const Error& error) {
  Verdict verdict(Cause::kUnknown, Confidence::kCertain, "The NVIDIA driver did not start: {}.",
                  error.text());
  verdict.suggest("Check that the driver can see the GPUs:", "nvidia-smi");
  verdict.advise("Look for the driver's errors in the system log (`dmesg` on Linux).");
  return verdict;
}

// A rerun that changes only the environment is the fix itself, and running doctor so confirms it.
bool is_only_for_jobs(const Advice& advice) {
  return advice.rerun && (advice.rerun->environment.empty() || !advice.rerun->settings.empty() ||
                          !advice.rerun->tool.empty());
}

}  // namespace

void check_driver(Checkup& checkup) {
  const ScratchFolder scratch;
  const os::Probed probed = os::run_probe({{os::own_executable(), "doctor"},
                                           checkup.deadline,
                                           {{kProbeVariable, "1"},
                                            {"GPUSHIM_DIR", scratch.path().string()},
                                            {"GPUSHIM_RUN", "probe"},
                                            {"GPUSHIM_TRACE_SIZE", "1MiB"},
                                            {"GPUSHIM_DISABLE", "0"},
                                            {"GPUSHIM_QUIET", "1"},
                                            // Or the driver would create its cache.
                                            {"CUDA_CACHE_DISABLE", "1"}},
                                           true});
  std::error_code no_directory;
  const Invocation again = {{"gpushim", "doctor"}, fs::current_path(no_directory).string()};
  const Report report = build_report(traces_in((scratch.path() / "probe").string()), again);
  if (!report.processes.empty()) describe(report.subject(), checkup);

  const bool has_exited = probed.ending && probed.ending->kind == format::Ending::kExited;
  if (has_exited && probed.ending->code == 0) {
    if (report.processes.empty())
      checkup.say("Driver", "The driver starts, but gpushim could not record its details");
    return;
  }
  Verdict verdict = report.verdict;
  if (!has_exited || verdict.is_healthy() || verdict.cause == Cause::kFrameworkError) {
    verdict = unexplained(probed, checkup);
  } else if (verdict.cause == Cause::kUnknown && report.subject().failure) {
    verdict = refused(*report.subject().failure);
  }
  // It is the probe's own, and goes with the report.
  verdict.stack = {};
  std::erase_if(verdict.advice, is_only_for_jobs);
  checkup.problems.push_back(verdict);
}

}  // namespace gpushim::doctor
