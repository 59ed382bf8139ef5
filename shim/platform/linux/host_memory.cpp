// The host's memory, and the other processes on a GPU.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "shim/memory/host.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"

namespace gpushim::platform {
namespace {

// The text is cut to fit, and ends with a zero byte. Returns false if there is none.
bool read_start(const char* path, std::span<char> text) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const ssize_t size = read(file, text.data(), text.size() - 1);
  close(file);
  if (size > 0) text[size] = '\0';
  return size > 0;
}

}  // namespace

HostMemory host_memory() {
  const KeepErrno keep;
  std::array<char, 256> text{};
  read_start("/proc/meminfo", text);
  const char* total = std::strstr(text.data(), "MemTotal:");
  const char* available = std::strstr(text.data(), "MemAvailable:");
  if (total == nullptr || available == nullptr) return {};
  const auto bytes = [](const char* line) -> uint64_t {
    return std::strtoull(std::strchr(line, ':') + 1, nullptr, 10) << 10;
  };
  return {bytes(total), bytes(available)};
}

void* management_function(const char* name) {
  static constinit decltype(dlopen)* open_library = nullptr;
  const KeepErrno keep;
  // The loader's lock is best avoided, and frameworks have often loaded it already.
  if (void* function = find_definitions(name).address) return function;
  // It stays loaded, since it may have started threads.
  void* library = next_function(open_library, "dlopen")("libnvidia-ml.so.1", RTLD_LAZY);
  if (library != nullptr) return find_symbol(library, name);
  dlerror();
  return nullptr;
}

bool sees_every_process() {
  // The kernel's PROC_PID_INIT_INO.
  constexpr ino_t kFirstNamespace = 0xEFFFFFFC;
  const KeepErrno keep;
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == kFirstNamespace;
}

void find_process_name(uint32_t pid, std::span<char> name) {
  const KeepErrno keep;
  std::array<char, 32> path{};
  std::snprintf(path.data(), path.size(), "/proc/%u/comm", pid);
  if (read_start(path.data(), name)) std::replace(name.begin(), name.end(), '\n', '\0');
}

}  // namespace gpushim::platform
