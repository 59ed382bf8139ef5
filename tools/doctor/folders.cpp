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
  checkup.say("Cache",
              has_cache
                  ? fmt::format("{} (the driver's compiled kernels)", folder.data())
                  : "The driver's cache is off, so it recompiles kernels (PTX) at every start");
  std::string problem = has_cache ? problem_with(folder) : "";
  if (!problem.empty()) {
    checkup.complain(Cause::kJitCache,
                     "The driver cannot write its cache of compiled kernels: " + problem + '.',
                     {"Fix that folder, or use another one for the cache:",
                      "export CUDA_CACHE_PATH=$(mktemp -d)"});
  }

  folder = common::trace_root();
  problem = folder[0] == '\0' ? "HOME is not set" : problem_with(folder);
  if (!problem.empty()) {
    return checkup.complain(Cause::kNoTraces,
                            "gpushim cannot save its recordings: " + problem + '.',
                            {"Set GPUSHIM_DIR to a folder that you can write to."});
  }
  const std::string network = os::network_file_system(folder.data());
  checkup.say("Traces", network.empty() ? fmt::format("{} (gpushim's recordings)", folder.data())
                                        : fmt::format("{} is on {}, where a slow server can stall "
                                                      "a job. Prefer a local disk for GPUSHIM_DIR.",
                                                      folder.data(), network));
}

}  // namespace gpushim::doctor
