#include "shim/common/folder_check.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#ifdef _WIN32
#include <windows.h>
#else
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#endif

namespace gpushim::common {
namespace {

using format::CacheState;

constexpr uint64_t kLeastRoom = 1 << 20;

enum class Wanted { kOwnFolder, kFolderAbove, kFile };

void blame(FolderCheck& check, CacheState state, const char* reason) {
  check.state = state;
  std::snprintf(check.reason.data(), check.reason.size(), "%s", reason);
}

// Each examines `check.culprit`, and returns false if that does not exist.
#ifdef _WIN32

constexpr const char* kHomeVariable = "APPDATA";
constexpr const char* kBelowHome = "/NVIDIA/ComputeCache";

bool examine(FolderCheck& check, Wanted wanted) {
  const DWORD earlier_error = GetLastError();
  std::array<wchar_t, sizeof(Path)> path{};
  MultiByteToWideChar(CP_UTF8, 0, check.culprit.data(), -1, path.data(), path.size());
  const DWORD attributes = GetFileAttributesW(path.data());
  HANDLE opened = CreateFileW(path.data(), FILE_WRITE_DATA,
                              FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  ULARGE_INTEGER room{};
  if (opened == INVALID_HANDLE_VALUE && GetLastError() == ERROR_ACCESS_DENIED) {
    blame(check, CacheState::kUnwritable, "Access is denied");
  } else if (wanted != Wanted::kFile && (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0) {
    blame(check, CacheState::kUnwritable, "Not a directory");
  } else if (GetDiskFreeSpaceExW(path.data(), &room, nullptr, nullptr) != 0 &&
             room.QuadPart < kLeastRoom) {
    check.state = CacheState::kDiskFull;
  }
  if (opened != INVALID_HANDLE_VALUE) CloseHandle(opened);
  SetLastError(earlier_error);
  return attributes != INVALID_FILE_ATTRIBUTES || check.state != CacheState::kUsable;
}

#else

constexpr const char* kHomeVariable = "HOME";
constexpr const char* kBelowHome = "/.nv/ComputeCache";

bool examine(FolderCheck& check, Wanted wanted) {
  const char* const path = check.culprit.data();
  struct stat status {};
  struct statvfs disk {};
  if (stat(path, &status) != 0) return false;
  // What its owner has opened to others is meant to be shared.
  const bool is_foreign = status.st_uid != geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  if (wanted != Wanted::kFile && !S_ISDIR(status.st_mode)) {
    blame(check, CacheState::kUnwritable, "Not a directory");
  } else if (wanted != Wanted::kFolderAbove && is_foreign) {
    check.state = CacheState::kForeign;
    std::snprintf(check.reason.data(), check.reason.size(), "user %u", status.st_uid);
  } else if (faccessat(AT_FDCWD, path, W_OK | (wanted == Wanted::kFile ? R_OK : X_OK),
                       AT_EACCESS) != 0) {
    std::array<char, 64> unknown{};
    blame(check, CacheState::kUnwritable, strerror_r(errno, unknown.data(), unknown.size()));
  } else if (statvfs(path, &disk) == 0 && disk.f_blocks != 0 &&
             (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize < kLeastRoom) {
    check.state = CacheState::kDiskFull;
  }
  return true;
}

#endif

// Returns false at the top.
bool climb(Path& path) {
  const std::string_view text = path.data();
  const size_t slash = text.find_last_of("/\\");
  if (text.size() <= 1 && (slash != text.npos || text == ".")) return false;
  if (slash == text.npos) path[0] = '.';
  path[slash == text.npos || slash == 0 ? 1 : slash] = '\0';
  return true;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool find_jit_cache(Path& folder) {
  const std::string_view chosen = variable("CUDA_CACHE_PATH");
  const std::string_view root = chosen.empty() ? variable(kHomeVariable) : chosen;
  const bool is_on = !root.empty() && !variable("CUDA_CACHE_DISABLE").starts_with('1');
  folder[0] = '\0';
  if (is_on)
    std::snprintf(folder.data(), folder.size(), "%s%s", root.data(),
                  chosen.empty() ? kBelowHome : "");
  return is_on;
}

void check_folder(const Path& folder, FolderCheck& check) {
  const int earlier_errno = errno;
  check.state = CacheState::kUsable;
  check.culprit = folder;
  check.reason[0] = '\0';
  if (!examine(check, Wanted::kOwnFolder)) {
    while (climb(check.culprit) && !examine(check, Wanted::kFolderAbove)) continue;
  } else if (check.state == CacheState::kUsable) {
    // One run under sudo can leave the cache's index to root.
    const size_t length = std::strlen(check.culprit.data());
    std::snprintf(&check.culprit[length], check.culprit.size() - length, "/index");
    examine(check, Wanted::kFile);
  }
  if (check.state == CacheState::kUsable) check.culprit[0] = '\0';
  errno = earlier_errno;
}

}  // namespace gpushim::common
