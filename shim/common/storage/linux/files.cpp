#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "shim/common/storage/files.h"

namespace gpushim::common {
namespace {

constexpr int kFlags = O_CLOEXEC | O_NONBLOCK;

int descriptor(intptr_t handle) { return static_cast<int>(handle); }

}  // namespace

// Not readdir, which calls malloc.
void list_folder(const Path& path, Listing& listing, bool (*visit)(void*, const char*),
                 void* closure) {
  const int folder = open(path.data(), O_RDONLY | O_DIRECTORY | kFlags);
  if (folder < 0) return;
  char* const bytes = listing.bytes.data();
  bool goes_on = true;
  for (long size = 0;
       goes_on && (size = syscall(SYS_getdents64, folder, bytes, sizeof listing)) > 0;) {
    for (long at = 0; goes_on && at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(bytes + at);
      at += entry->d_reclen;
      goes_on = entry->d_name[0] == '.' || visit(closure, entry->d_name);
    }
  }
  close(folder);
}

FileFacts facts_of(const Path& path) {
  struct stat status {};
  if (lstat(path.data(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
    return {};
  }
  return {static_cast<uint64_t>(status.st_size),
          static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec};
}

bool is_real_folder(const Path& path) {
  struct stat status {};
  return lstat(path.data(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool remove_file(const Path& path) { return unlink(path.data()) == 0; }

void remove_empty_folder(const Path& path) { rmdir(path.data()); }

// A host keeps its name over a reboot, and its containers have names of their own.
bool shares_locks_with(std::string_view file_name, std::string_view boot_id) {
  utsname system{};
  uname(&system);
  const std::string_view host = static_cast<const char*>(system.nodename);
  if (file_name.starts_with(host) && file_name.size() > host.size() &&
      file_name[host.size()] == '-') {
    return true;
  }
  if (boot_id.empty()) return false;
  std::array<char, 36> own{};
  const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | kFlags);
  if (file < 0) return false;
  const bool is_read = std::cmp_equal(::read(file, own.data(), own.size()), own.size());
  close(file);
  return is_read && boot_id.starts_with({own.data(), own.size()});
}

OpenFile::OpenFile(const Path& path, Mode mode)
    : handle_(
          open(path.data(),
               (mode == Mode::kRead ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL) | O_NOFOLLOW | kFlags,
               S_IRUSR | S_IWUSR)) {}

bool OpenFile::read(uint64_t offset, void* bytes, size_t size) const {
  return std::cmp_equal(pread(descriptor(handle_), bytes, size, static_cast<off_t>(offset)), size);
}

bool OpenFile::write(uint64_t offset, const void* bytes, size_t size) const {
  // Going past the limit would be a SIGXFSZ.
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size <= limit.rlim_cur &&
         std::cmp_equal(pwrite(descriptor(handle_), bytes, size, static_cast<off_t>(offset)), size);
}

bool OpenFile::has_no_writer() const {
  return flock(descriptor(handle_), LOCK_SH | LOCK_NB) == 0 &&
         flock(descriptor(handle_), LOCK_UN) == 0;
}

bool OpenFile::finish_as(const OpenFile& other) const {
  struct stat status {};
  if (fstat(descriptor(other.handle_), &status) != 0) return false;
  const std::array<timespec, 2> times = {status.st_atim, status.st_mtim};
  const int file = descriptor(handle_);
  return fchown(file, status.st_uid, status.st_gid) == 0 &&
         fchmod(file, status.st_mode & ACCESSPERMS) == 0 && futimens(file, times.data()) == 0 &&
         fdatasync(file) == 0;
}

void OpenFile::close() {
  if (handle_ != -1) ::close(descriptor(std::exchange(handle_, -1)));
}

bool replace_file(const Path& from, const Path& to) { return rename(from.data(), to.data()) == 0; }

FolderLock::FolderLock(const char* folder, unsigned patience_ms) {
  const int file = open(folder, O_RDONLY | O_DIRECTORY | kFlags);
  if (file < 0) return;
  for (unsigned waited = 0; flock(file, LOCK_EX | LOCK_NB) != 0; ++waited) {
    if (errno != EWOULDBLOCK || waited == patience_ms) {
      close(file);
      return;
    }
    usleep(1000);
  }
  handle_ = file;
}

FolderLock::~FolderLock() {
  if (!is_held()) return;
  // A child that was forked meanwhile has the descriptor too.
  flock(descriptor(handle_), LOCK_UN);
  close(descriptor(handle_));
}

}  // namespace gpushim::common
