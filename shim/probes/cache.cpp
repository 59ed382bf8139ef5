#include "shim/probes/cache.h"

#include <cstdlib>

#include "shim/base/lock.h"
#include "shim/base/per_process.h"
#include "shim/probes/system.h"
#include "shim/trace/process.h"

namespace gpushim::probes {
namespace {

constexpr format::Time kLeastInterval = 1'000'000'000;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS format::Time last_examined = 0;

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] != '\0' ? value : nullptr;
}

}  // namespace

void note_jit_cache() {
  static constinit platform::JitCache cache{};
  const char* disabled = variable("CUDA_CACHE_DISABLE");
  const char* chosen = variable("CUDA_CACHE_PATH");
  // The cache is often on a network, and a program may probe with hundreds of images.
  const std::unique_lock guard(lock, std::try_to_lock);
  if (!guard || (last_examined != 0 && platform::now() - last_examined < kLeastInterval)) return;

  cache.folder[0] = cache.culprit[0] = cache.reason[0] = '\0';
  if (disabled != nullptr && disabled[0] == '1') {
    cache.state = format::CacheState::kDisabled;
  } else {
    platform::examine_jit_cache(chosen, cache);
  }
  trace::add_note({format::NoteKind::kJitCache, cache.folder.data(), cache.culprit.data(),
                   cache.reason.data(), static_cast<int64_t>(cache.state)});
  last_examined = platform::now();
}

}  // namespace gpushim::probes
