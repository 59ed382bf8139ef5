// The driver's cache of compiled PTX, and the folder for traces.
#include "shim/common/folder_check.h"
#include "tools/doctor/checkup.h"
#include "tools/facts/evidence.h"
#include "tools/platform/probe.h"

namespace gpushim::doctor {
namespace {

std::string problem_with(const common::Path& folder) {
  common::FolderCheck check{};
  common::check_folder(folder, check);
  return JitCache{check.state, folder.data(), check.culprit.data(), check.reason.data()}.problem();
}

}  // namespace

void check_folders(Checkup& checkup) {
  common::Path folder{};
  const bool has_cache = common::find_jit_cache(folder);
  checkup.say("Cache", has_cache ? folder.data() : "Off, so PTX is compiled again at every start");
  std::string problem = has_cache ? problem_with(folder) : "";
  if (!problem.empty()) {
    checkup.complain(
        Cause::kJitCache, "The driver cannot keep compiled PTX: " + problem + '.',
        {"Put that right, or give it another folder:", "export CUDA_CACHE_PATH=$(mktemp -d)"});
  }

  folder = common::trace_root();
  problem = folder[0] == '\0' ? "there is no home" : problem_with(folder);
  if (!problem.empty()) {
    return checkup.complain(Cause::kNoTraces, "Jobs will leave no traces: " + problem + '.',
                            {"Set GPUSHIM_DIR to a folder of your own."});
  }
  const std::string network = os::network_file_system(folder.data());
  checkup.say("Traces", network.empty() ? folder.data()
                                        : fmt::format("{} is on {}, where a slow server can stall "
                                                      "a job. Prefer a local disk for GPUSHIM_DIR.",
                                                      folder.data(), network));
}

}  // namespace gpushim::doctor
