#include "shim/platform/linux/fork.h"

#include <pthread.h>

#include "shim/base/lock.h"
#include "shim/base/per_process.h"
#include "shim/hooks/startup.h"
#include "shim/platform/linux/signal_mask.h"
#include "shim/platform/linux/signals.h"
#include "shim/platform/linux/trace_file.h"

// The linker defines these, around the section of GPUSHIM_PER_PROCESS.
extern "C" [[gnu::visibility("hidden")]] char __start_gpushim_state[], __stop_gpushim_state[];

namespace gpushim::platform {
namespace {

// The thread that is waited for may itself be waiting on a lock that the forking thread has taken.
constexpr uint64_t kLongestWait = 1'000'000'000;

GPUSHIM_PER_PROCESS int forks_under_way = 0;
GPUSHIM_PER_PROCESS int excluders = 0;

// Above zero also in a thread that is forking, whose other fork handlers may call the shim.
constinit thread_local unsigned own_depth = 0;

void before_fork() {
  ++own_depth;
  atomic_add(forks_under_way, 1);
  const format::Time deadline = now() + kLongestWait;
  for (unsigned attempt = 0; atomic_add(excluders, 0) > 0 && now() < deadline; ++attempt) {
    back_off(attempt);
  }
}

void in_parent() {
  atomic_add(forks_under_way, -1);
  --own_depth;
}

[[gnu::no_sanitize("address")]] void in_child() {
  --own_depth;
  leave_parent_trace();
  return_signals();
  restore_believed_mask();
  detach_trace();
  for (volatile char* byte = __start_gpushim_state; byte != __stop_gpushim_state; ++byte) *byte = 0;
}

}  // namespace

void watch_forks() { pthread_atfork(before_fork, in_parent, in_child); }

ForkExcluded::ForkExcluded() {
  ++locks_held;
  if (own_depth++ != 0) return;
  atomic_add(excluders, 1);
  const format::Time deadline = atomic_add(forks_under_way, 0) > 0 ? now() + kLongestWait : 0;
  for (unsigned attempt = 0; atomic_add(forks_under_way, 0) > 0 && now() < deadline; ++attempt) {
    atomic_add(excluders, -1);
    back_off(attempt);
    atomic_add(excluders, 1);
  }
}

ForkExcluded::~ForkExcluded() {
  if (--own_depth == 0) atomic_add(excluders, -1);
  --locks_held;
}

}  // namespace gpushim::platform
