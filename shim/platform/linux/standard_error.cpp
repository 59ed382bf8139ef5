#include "shim/platform/linux/standard_error.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "shim/platform.h"
#include "shim/platform/linux/keep_errno.h"

namespace gpushim::platform {
namespace {

using FileId = std::pair<dev_t, ino_t>;

constinit FileId inherited{};

FileId file_behind(int descriptor) {
  struct stat status {};
  fstat(descriptor, &status);
  return {status.st_dev, status.st_ino};
}

// A program that has closed its descriptors gets number 2 for the third file that it opens. So a
// file or a socket is written to only if it is the inherited one, or standard output's as well.
bool is_for_messages() {
  struct stat status {};
  if (fstat(STDERR_FILENO, &status) != 0) return false;
  const FileId file = {status.st_dev, status.st_ino};
  if (file == inherited) return true;
  if ((fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC) != 0) return false;
  return S_ISFIFO(status.st_mode) || isatty(STDERR_FILENO) != 0 ||
         file == file_behind(STDOUT_FILENO);
}

}  // namespace

void note_standard_error() {
  const KeepErrno keep;
  inherited = file_behind(STDERR_FILENO);
}

// A closed pipe, or a log at its size limit, must not kill a program that would not have written.
void write_to_standard_error(std::string_view text) {
  const KeepErrno keep;
  if (!is_for_messages()) return;
  sigset_t blocked;
  sigset_t previous;
  sigset_t pending;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  sigpending(&pending);
  if (write(STDERR_FILENO, text.data(), text.size()) < 0 && (errno == EPIPE || errno == EFBIG)) {
    const int raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;
    sigdelset(&blocked, raised == SIGPIPE ? SIGXFSZ : SIGPIPE);
    const timespec no_wait{};
    if (sigismember(&pending, raised) == 0) sigtimedwait(&blocked, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

}  // namespace gpushim::platform
