// The kernel's side of NVIDIA's driver.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <ctime>

#include "shim/platform/linux/keep_errno.h"
#include "shim/probes/system.h"
#include "shim/trace/process.h"

namespace gpushim::platform {
namespace {

using format::NoteKind;

// "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27 ...". The open module has
// other words, so the version is the first that looks like one.
void note_module_version() {
  std::array<char, 256> bytes{};
  const int file = open("/proc/driver/nvidia/version", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  std::string_view text(bytes.data(), std::max<ssize_t>(read(file, bytes.data(), bytes.size()), 0));
  close(file);
  while (!text.empty() && text[0] != '\n') {
    const std::string_view word(text.data(), std::min(text.find_first_of(" \n"), text.size()));
    if (word.find('.') != std::string_view::npos &&
        word.find_first_not_of("0123456789.") == std::string_view::npos) {
      trace::add_note({.kind = NoteKind::kKernelModule, .value = word});
      return;
    }
    text.remove_prefix(std::max<size_t>(word.size(), 1));
  }
}

void note_node(const char* path, int error) {
  trace::add_note({.kind = NoteKind::kDeviceNode,
                   .name = path,
                   .value = error != 0 ? std::strerror(error) : "",
                   .number = error});
}

int error_opening(const char* path) {
  const int file = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return errno;
  close(file);
  return 0;
}

// Opening a GPU's own node starts the GPU, which can take seconds.
int error_reaching(const char* path) { return access(path, R_OK | W_OK) == 0 ? 0 : errno; }

void note_nodes() {
  constexpr int kMaxGpus = 16;
  for (const char* path : {"/dev/nvidiactl", "/dev/nvidia-uvm"}) {
    note_node(path, error_opening(path));
  }
  const auto note_if_present = [](const char* path) {
    if (const int error = error_reaching(path); error != ENOENT) note_node(path, error);
  };
  for (int gpu = 0; gpu < kMaxGpus; ++gpu) {
    std::array<char, 32> path{};
    std::snprintf(path.data(), path.size(), "/dev/nvidia%d", gpu);
    note_if_present(path.data());
  }
  // WSL's, and Jetson's.
  note_if_present("/dev/dxg");
  note_if_present("/dev/nvmap");
}

void note_suspension() {
  constexpr int64_t kSecond = 1'000'000'000;
  timespec since_boot{};
  if (clock_gettime(CLOCK_BOOTTIME, &since_boot) != 0) return;
  const int64_t suspended =
      since_boot.tv_sec * kSecond + since_boot.tv_nsec - static_cast<int64_t>(now());
  if (suspended > kSecond) trace::add_note({.kind = NoteKind::kSuspended, .number = suspended});
}

}  // namespace

void note_kernel_driver(bool has_failed) {
  const KeepErrno keep;
  note_module_version();
  if (!has_failed) return;
  note_nodes();
  note_suspension();
}

}  // namespace gpushim::platform
