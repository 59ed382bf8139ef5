// The folder in which the driver keeps what it has compiled from PTX.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "shim/platform/linux/keep_errno.h"
#include "shim/probes/system.h"

namespace gpushim::platform {
namespace {

using format::CacheState;

constexpr uint64_t kLeastRoom = 1 << 20;

void blame(JitCache& cache, CacheState state, const char* reason) {
  cache.state = state;
  std::snprintf(cache.reason.data(), cache.reason.size(), "%s", reason);
}

bool can_use(JitCache& cache, int access_wanted) {
  if (faccessat(AT_FDCWD, cache.culprit.data(), access_wanted, AT_EACCESS) == 0) return true;
  blame(cache, CacheState::kUnwritable, std::strerror(errno));
  return false;
}

// The driver makes whatever folders are missing, so the nearest that exists decides.
bool climb_to_what_exists(common::Path& path, struct stat& status) {
  while (stat(path.data(), &status) != 0) {
    char* const slash = std::strrchr(path.data(), '/');
    if (slash == nullptr || path[1] == '\0') return false;
    slash[slash == path.data() ? 1 : 0] = '\0';
  }
  return true;
}

bool is_own(JitCache& cache, const struct stat& status) {
  // A folder that its owner has opened to others is meant to be shared.
  if (status.st_uid == geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return true;
  cache.state = CacheState::kForeign;
  std::snprintf(cache.reason.data(), cache.reason.size(), "user %u", status.st_uid);
  return false;
}

bool has_room(JitCache& cache) {
  struct statvfs disk {};
  if (statvfs(cache.culprit.data(), &disk) != 0 || disk.f_blocks == 0 ||
      (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize >= kLeastRoom) {
    return true;
  }
  blame(cache, CacheState::kDiskFull, std::strerror(ENOSPC));
  return false;
}

}  // namespace

void examine_jit_cache(const char* chosen, JitCache& cache) {
  const KeepErrno keep;
  const char* home = std::getenv("HOME");
  cache.state = CacheState::kUsable;
  if (chosen == nullptr && home == nullptr) {
    cache.state = CacheState::kDisabled;
    return;
  }
  std::snprintf(cache.folder.data(), cache.folder.size(), "%s%s", chosen != nullptr ? chosen : home,
                chosen != nullptr ? "" : "/.nv/ComputeCache");
  make_absolute(cache.folder);
  cache.culprit = cache.folder;
  struct stat status {};
  if (!climb_to_what_exists(cache.culprit, status)) return;
  if (!S_ISDIR(status.st_mode))
    return blame(cache, CacheState::kUnwritable, std::strerror(ENOTDIR));
  const bool exists = std::strcmp(cache.culprit.data(), cache.folder.data()) == 0;
  if ((exists && !is_own(cache, status)) || !can_use(cache, W_OK | X_OK) || !has_room(cache))
    return;

  // One run under sudo can leave the index to root.
  const size_t length = std::strlen(cache.culprit.data());
  std::snprintf(&cache.culprit[length], cache.culprit.size() - length, "/index");
  if (exists && stat(cache.culprit.data(), &status) == 0 &&
      (!is_own(cache, status) || !can_use(cache, R_OK | W_OK))) {
    return;
  }
  cache.culprit[0] = '\0';
}

}  // namespace gpushim::platform
