#include "tools/platform/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

namespace gpushim::os {
namespace {

uint64_t nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

File::File(const std::string& path, Access access) {
  // Looks before opening, since paths come from traces and opening a device can have effects.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw std::runtime_error(std::strerror(errno));
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  status_ = {static_cast<uint64_t>(status.st_size), nanoseconds(status.st_mtim),
             nanoseconds(status.st_ctim)};
  const int mode = access == Access::kRead ? O_RDONLY : O_RDWR | O_NOFOLLOW;
  handle_ = open(path.c_str(), mode | O_CLOEXEC | O_NONBLOCK);
  if (handle_ < 0) throw std::runtime_error(std::strerror(errno));
}

File::~File() { close(static_cast<int>(handle_)); }

size_t File::read(uint64_t offset, void* bytes, size_t size) const {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = pread(static_cast<int>(handle_), static_cast<char*>(bytes) + done,
                                size - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0) throw std::runtime_error(std::strerror(errno));
    done += count;
  }
  return done;
}

void File::write(uint64_t offset, const void* bytes, size_t size) const {
  if (pwrite(static_cast<int>(handle_), bytes, size, static_cast<off_t>(offset)) < 0) {
    throw std::runtime_error(std::strerror(errno));
  }
}

bool File::is_locked_by_writer() const {
  if (flock(static_cast<int>(handle_), LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(static_cast<int>(handle_), LOCK_UN);
  return false;
}

void make_private_file(const std::string& path) {
  struct stat status {};
  // /dev/stdout may lead to the user's log.
  if (stat(path.c_str(), &status) != 0) {
    close(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  } else if (S_ISREG(status.st_mode) && !path.starts_with("/dev/std") &&
             !path.starts_with("/dev/fd/") && !path.starts_with("/proc/")) {
    chmod(path.c_str(), status.st_mode & S_IRWXU);
  }
}

}  // namespace gpushim::os
