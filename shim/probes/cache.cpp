#include "shim/probes/cache.h"

#include "shim/base/lock.h"
#include "shim/base/per_process.h"
#include "shim/common/folder_check.h"
#include "shim/trace/process.h"

namespace gpushim::probes {
namespace {

constexpr format::Time kLeastInterval = 1'000'000'000;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS format::Time last_examined = 0;

}  // namespace

void note_jit_cache() {
  static constinit common::Path folder{};
  static constinit common::FolderCheck check{};
  // The cache is often on a network, and a program may probe with hundreds of images.
  const std::unique_lock guard(lock, std::try_to_lock);
  if (!guard || (last_examined != 0 && platform::now() - last_examined < kLeastInterval)) return;

  if (common::find_jit_cache(folder)) {
    platform::make_absolute(folder);
    common::check_folder(folder, check);
    trace::add_note({format::NoteKind::kJitCache, folder.data(), check.culprit.data(),
                     check.reason.data(), static_cast<int64_t>(check.state)});
  } else {
    trace::add_note({.kind = format::NoteKind::kJitCache,
                     .number = static_cast<int64_t>(format::CacheState::kDisabled)});
  }
  last_examined = platform::now();
}

}  // namespace gpushim::probes
