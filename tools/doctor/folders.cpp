// The driver's cache of compiled PTX, and the folder for traces.
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "shim/common/run_folder.h"
#include "tools/doctor/checkup.h"
#include "tools/platform/probe.h"

namespace gpushim::doctor {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string obstacle_to_folder(const std::string& folder) {
  std::string obstacle = os::obstacle_to_writing(folder);
  // One run under sudo can leave the cache's index to root.
  return obstacle.empty() ? os::obstacle_to_writing(folder + "/index") : obstacle;
}

void check_cache(Checkup& checkup) {
  const std::string chosen = variable("CUDA_CACHE_PATH");
  const std::string folder = chosen.empty() ? os::default_jit_cache() : chosen;
  if (variable("CUDA_CACHE_DISABLE") == "1" || folder.empty()) {
    return checkup.say("Cache", "Off, so PTX is compiled again at every start");
  }
  checkup.say("Cache", folder);
  const std::string obstacle = obstacle_to_folder(folder);
  if (obstacle.empty()) return;
  checkup.problems.push_back(
      {"jit-cache",
       Confidence::kCertain,
       fmt::format("The driver cannot keep compiled PTX: {}.", obstacle),
       {},
       {},
       {{"Put that right, or give it another folder:", "export CUDA_CACHE_PATH=$(mktemp -d)"}}});
}

void check_traces(Checkup& checkup) {
  const std::string folder = common::trace_root().data();
  const std::string obstacle = folder.empty() ? "there is no home" : obstacle_to_folder(folder);
  if (!obstacle.empty()) {
    checkup.problems.push_back({"no-traces",
                                Confidence::kCertain,
                                fmt::format("Jobs will leave no traces: {}.", obstacle),
                                {},
                                {},
                                {{"Set GPUSHIM_DIR to a folder of your own."}}});
    return;
  }
  const std::string network = os::network_file_system(folder);
  checkup.say("Traces",
              network.empty()
                  ? folder
                  : fmt::format("{} is on {}, where a slow server can stall a job. Prefer "
                                "a local disk for GPUSHIM_DIR.",
                                folder, network));
}

}  // namespace

void check_folders(Checkup& checkup) {
  check_cache(checkup);
  check_traces(checkup);
}

}  // namespace gpushim::doctor
