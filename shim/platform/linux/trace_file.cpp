#include "shim/platform/linux/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "shim/base/hash.h"
#include "shim/base/per_process.h"
#include "shim/base/settings.h"
#include "shim/platform.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/trace/trace_storage.h"

namespace gpushim::platform {
namespace {

GPUSHIM_PER_PROCESS char* mapping = nullptr;
GPUSHIM_PER_PROCESS size_t mapping_size = 0;

using FileName = std::array<char, 128>;
GPUSHIM_PER_PROCESS FileName unfinished_name{};

constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

// The run's own folder must be no link, since the folder above it may be open to other users.
int open_run_folder(const char* folder) {
  static constinit common::Path partial{};
  int first_problem = 0;
  for (size_t index = 0; folder[index] != '\0'; ++index) {
    partial[index] = folder[index];
    partial[index + 1] = '\0';
    const bool ends_name = folder[index + 1] == '/' || folder[index + 1] == '\0';
    if (ends_name && mkdir(partial.data(), 0700) != 0 && errno != EEXIST && first_problem == 0) {
      first_problem = errno;
    }
  }
  const int descriptor = open(folder, kFolderFlags);
  if (descriptor < 0 && errno == ENOENT && first_problem != 0) errno = first_problem;
  return descriptor;
}

bool is_link(const char* path) {
  struct stat status {};
  return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

// Containers can share a host's name and a pid.
int create_file(int folder, FileName& name) {
  utsname system{};
  uname(&system);
  std::replace(std::begin(system.nodename), std::end(system.nodename), '/', '_');
  for (int attempt = 0;; ++attempt) {
    std::snprintf(name.data(), name.size(), "%s-%u-%08x%s%s", system.nodename, process_id(),
                  static_cast<uint32_t>(mix(unix_nanoseconds(), attempt)), format::kExtension,
                  format::kUnfinishedSuffix);
    const int file = openat(folder, name.data(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 || errno != EEXIST || attempt == 8) return file;
  }
}

void* reserve_and_map(int file, size_t size, const char*& problem) {
  int error = 0;
  // Writing to a hole on a full disk would be a SIGBUS.
  while ((error = posix_fallocate(file, 0, static_cast<off_t>(size))) == EINTR) {
  }
  if (error != 0) {
    const bool is_unable = error == EOPNOTSUPP || error == EINVAL || error == ENOSYS;
    problem = is_unable ? "its file system cannot reserve space" : std::strerror(error);
    return nullptr;
  }
  // The mapping keeps the lock, so the program is free to close every descriptor. A reader holds it
  // only for an instant, and only once the file has its magic.
  flock(file, LOCK_EX | LOCK_NB);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) return memory;
  problem = errno == ENOMEM ? std::strerror(errno) : "its file system cannot map files";
  return nullptr;
}

}  // namespace

common::Thinning make_room(common::Tidier& tidier, const char* run, uint64_t incoming_bytes) {
  const KeepErrno keep;
  return tidier.make_room(run, incoming_bytes);
}

void* map_new_trace(const char* folder, size_t size, const char*& problem) {
  const KeepErrno keep;
  // Going past the limit would be a SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
    problem = "the file size limit (ulimit -f) is below GPUSHIM_TRACE_SIZE";
    return nullptr;
  }
  FileName& name = unfinished_name;
  const int parent = open_run_folder(folder);
  const int file = parent >= 0 ? create_file(parent, name) : -1;
  if (file < 0) {
    problem = std::strerror(errno);
    if (is_link(folder)) problem = "it is a symbolic link";
  }
  void* memory = file >= 0 ? reserve_and_map(file, size, problem) : nullptr;
  if (file >= 0) close(file);
  if (memory == nullptr && file >= 0) unlinkat(parent, name.data(), 0);
  if (parent >= 0) close(parent);
  if (memory == nullptr) return nullptr;
  mapping_size = size;
  return mapping = static_cast<char*>(memory);
}

void reveal_trace(const char* run_folder) {
  const KeepErrno keep;
  FileName name = unfinished_name;
  name[std::strlen(name.data()) - std::strlen(format::kUnfinishedSuffix)] = '\0';
  const int parent = open(run_folder, kFolderFlags);
  if (parent < 0 || renameat(parent, unfinished_name.data(), parent, name.data()) != 0) {
    say("could not rename the trace file, so it remains at %.700s/%s", run_folder,
        unfinished_name.data());
  }
  if (parent >= 0) close(parent);
}

void flush_trace() {
  const KeepErrno keep;
  if (mapping != nullptr) msync(mapping, mapping_size, MS_SYNC);
}

bool is_in_trace(const void* address) {
  return address >= mapping && address < mapping + mapping_size;
}

void detach_trace() {
  const KeepErrno keep;
  if (mapping == nullptr) return;
  // NOLINTNEXTLINE(bugprone-unused-return-value): nothing more can be done if it fails.
  mmap(mapping, mapping_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
       0);
}

}  // namespace gpushim::platform
