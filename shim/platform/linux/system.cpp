// Clocks, memory, the environment and the process's identity.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "shim/platform.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"
#include "shim/platform/linux/program.h"

namespace gpushim::platform {
namespace {

uint64_t read_clock(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

// Takes the first `size` bytes off the front of the buffer.
std::span<char> take(std::span<char>& buffer, ssize_t size) {
  const std::span<char> taken = buffer.first(std::max<ssize_t>(size, 0));
  buffer = buffer.subspan(taken.size());
  return taken;
}

ssize_t read_file(const char* path, std::span<char> buffer) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const ssize_t size = read(file, buffer.data(), buffer.size());
  close(file);
  return size;
}

std::string_view as_text(std::span<char> bytes) { return {bytes.data(), bytes.size()}; }

}  // namespace

format::Time now() { return read_clock(CLOCK_MONOTONIC); }
uint64_t unix_nanoseconds() { return read_clock(CLOCK_REALTIME); }
uint32_t process_id() { return getpid(); }
uint32_t thread_id() { return syscall(SYS_gettid); }

void back_off(unsigned attempt) {
  const KeepErrno keep;
  if (attempt < 32) return;
  if (attempt < 256) {
    sched_yield();
    return;
  }
  // Not nanosleep, at which a thread can be cancelled.
  const timespec pause = {0, attempt < 1024 ? 20'000 : 500'000};
  syscall(SYS_nanosleep, &pause, nullptr);
}

void* reserve_pages(size_t size) {
  const KeepErrno keep;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  // A huge page would turn a few touched bytes into 2 MiB.
  madvise(pages, size, MADV_NOHUGEPAGE);
  return pages;
}

void discard_pages(void* pages, size_t size) {
  const KeepErrno keep;
  madvise(pages, size, MADV_DONTNEED);
}

void release_pages(void* pages, size_t size) {
  const KeepErrno keep;
  munmap(pages, size);
}

char** environment() { return environ; }

// bash has its own setenv, which does nothing useful before its main has run.
void set_variable(const char* name, const char* value) {
  static constinit decltype(setenv)* set = nullptr;
  static constinit decltype(unsetenv)* unset = nullptr;
  const KeepErrno keep;
  if (value != nullptr) {
    next_function(set, "setenv")(name, value, 1);
  } else {
    next_function(unset, "unsetenv")(name);
  }
}

bool make_absolute(common::Path& path) {
  if (path[0] == '/') return false;
  const KeepErrno keep;
  // Built as RELATIVE\0FOLDER, and then turned round.
  const size_t relative = std::strlen(path.data());
  char* const folder = path.data() + relative + 1;
  if (relative + 2 >= path.size() || getcwd(folder, path.size() - relative - 1) == nullptr) {
    return false;
  }
  // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it points into `path`.
  char* const end = folder + std::strlen(folder);
  path[relative] = '/';
  std::rotate(path.data(), path.data() + relative, end);
  std::rotate(path.data(), path.data() + 1, end - relative);
  return true;
}

Identity identify_process(std::span<char> buffer) {
  constexpr size_t kLongestPath = 4096;
  constexpr size_t kLongestName = 256;
  constexpr size_t kBootIdSize = 36;
  const KeepErrno keep;
  Identity identity{};
  identity.parent_pid = getppid();
  const bool has_name = gethostname(buffer.data(), kLongestName) == 0;
  identity.host = as_text(take(buffer, has_name ? static_cast<ssize_t>(strlen(buffer.data())) : 0));
  identity.boot_id = as_text(
      take(buffer, read_file("/proc/sys/kernel/random/boot_id", buffer.first(kBootIdSize))));
  identity.executable =
      as_text(take(buffer, readlink("/proc/self/exe", buffer.data(), kLongestPath)));
  identity.directory =
      as_text(take(buffer, readlink("/proc/self/cwd", buffer.data(), kLongestPath)));
  identity.arguments = take(buffer, read_file("/proc/self/cmdline", buffer));
  if (!identity.arguments.empty()) identity.arguments.back() = '\0';
  if (is_multiprocessing_worker()) {
    std::array<char, 32> path{};
    std::snprintf(path.data(), path.size(), "/proc/%u/cmdline", identity.parent_pid);
    identity.parent_arguments = as_text(take(buffer, read_file(path.data(), buffer)));
  }
  return identity;
}

}  // namespace gpushim::platform
