// Stands in for the host. As a preload, it gives the file in HOST_MEMINFO for /proc/meminfo. Under
// NVML's name, it lists the process NVML_HOLDER with CUDASIM_OTHERS_MIB, and this one with
// NVML_OWN_MIB.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

constexpr uint64_t kGpuBytes = uint64_t{16} << 30;

struct Process {
  uint32_t pid;
  uint64_t bytes;
};

uint64_t number(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : 0;
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  if (std::strcmp(path, "/proc/meminfo") == 0) path = std::getenv("HOST_MEMINFO");
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** /*device*/) {
  return std::strcmp(address, "0000:10:00.0");
}

int nvmlDeviceGetMemoryInfo(void* /*device*/, uint64_t* figures) {
  figures[0] = kGpuBytes;
  figures[2] = number("CUDASIM_OTHERS_MIB") << 20;
  figures[1] = figures[0] - figures[2];
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses(void* /*device*/, unsigned* count, Process* processes) {
  processes[0] = {static_cast<uint32_t>(getpid()), number("NVML_OWN_MIB") << 20};
  processes[1] = {static_cast<uint32_t>(number("NVML_HOLDER")), number("CUDASIM_OTHERS_MIB") << 20};
  *count = processes[1].pid != 0 ? 2 : 1;
  return 0;
}
}
