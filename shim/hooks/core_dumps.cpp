#include "shim/hooks/core_dumps.h"

#include <cstdio>
#include <cstdlib>

#include "shim/base/settings.h"
#include "shim/trace/trace.h"

namespace gpushim {
namespace {

constexpr const char* kSwitch = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION";
constexpr const char* kFile = "CUDA_COREDUMP_FILE";
constexpr const char* kFlags = "CUDA_COREDUMP_GENERATION_FLAGS";
// Not skip_abort, after which a job has been seen to run on as if nothing had happened.
constexpr const char* kNoMemory =
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_"
    "constbank_memory";
constexpr std::string_view kName = "/%h-%p.nvcudmp";
static_assert(kName.ends_with(common::kDumpExtension));
// An older one does not know all the flags, and could write out the whole of the GPU's memory.
constexpr int kOldestDriver = 12040;

// NOLINTNEXTLINE(concurrency-mt-unsafe): the program has no threads yet.
const char* variable(const char* name) { return std::getenv(name); }

}  // namespace

void ask_for_core_dumps() {
  if (settings.blame != format::Blame::kDump || trace::run_folder()[0] == '\0') return;
  static constinit common::Path path{};
  std::snprintf(path.data(), path.size(), "%s%.*s", trace::run_folder(),
                static_cast<int>(kName.size()), kName.data());
  // A parent's may be for another run.
  if (variable(kFile) == nullptr || std::string_view(variable(kFile)).ends_with(kName)) {
    platform::set_variable(kFile, path.data());
  }
  if (variable(kFlags) == nullptr) platform::set_variable(kFlags, kNoMemory);
  platform::set_variable(kSwitch, "1");
}

void check_core_dumps(int driver_version) {
  if (settings.blame != format::Blame::kDump || driver_version >= kOldestDriver) return;
  platform::set_variable(kSwitch, nullptr);
  say("ignoring GPUSHIM_BLAME=dump: it needs a driver for CUDA 12.4 or later");
}

}  // namespace gpushim
