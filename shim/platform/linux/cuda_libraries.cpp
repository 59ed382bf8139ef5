// NVIDIA's libraries in the process: where each really lies, its version, and who needs it.
#include "shim/common/cuda_libraries.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/modules.h"
#include "shim/platform/linux/symbol_table.h"
#include "shim/probes/system.h"

namespace gpushim::platform {
namespace {

void copy_text(std::string_view text, std::span<char> to) {
  std::snprintf(to.data(), to.size(), "%.*s", static_cast<int>(text.size()), text.data());
}

void read_link(const char* link, common::Path& target) {
  target[std::max<ssize_t>(readlink(link, target.data(), target.size() - 1), 0)] = '\0';
}

// realpath may allocate, and this also runs in a crash handler.
void follow_links(const char* path, common::Path& real_path) {
  real_path[0] = '\0';
  const int file = open(path, O_PATH | O_CLOEXEC);
  if (file < 0) return;
  std::array<char, 32> link{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", file);
  read_link(link.data(), real_path);
  close(file);
}

// opendir allocates too.
template <typename Visit>
void for_each_entry(const char* folder, Visit visit) {
  alignas(dirent64) static constinit std::array<char, 16384> entries{};
  const int file = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (file < 0) return;
  for (long size = 0; (size = syscall(SYS_getdents64, file, entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      visit(std::string_view(static_cast<const char*>(entry->d_name)));
      at += entry->d_reclen;
    }
  }
  close(file);
}

// "9.1.0.70" from nvidia_cudnn_cu12-9.1.0.70.dist-info, if that is the wheel's. Else empty.
std::string_view version_of_wheel(std::string_view entry, std::string_view wheel) {
  constexpr std::string_view kEnding = ".dist-info";
  if (!entry.starts_with(wheel) || !entry.ends_with(kEnding)) return {};
  entry.remove_prefix(wheel.size());
  entry.remove_suffix(kEnding.size());
  if (entry.starts_with("_cu")) {
    entry.remove_prefix(std::min(entry.find_first_not_of("0123456789", 3), entry.size()));
  }
  if (!entry.starts_with('-')) return {};
  entry.remove_prefix(1);
  return entry;
}

std::string_view major_of(std::string_view version) {
  return {version.data(), std::min(version.find('.'), version.size())};
}

// A wheel's files are named for the major version alone. Asking the library is no better: cuDNN
// would load its parts, and abort if it could not.
void find_wheel_version(LoadedLibrary& library) {
  library.version[0] = '\0';
  const std::string_view path = library.real_path.data();
  const common::LibraryFamily* family = common::library_family(path);
  const size_t packages_end = path.rfind("/nvidia/");
  const size_t number = path.rfind(".so.");
  if (family == nullptr || family->wheel.empty() || packages_end == std::string_view::npos ||
      number == std::string_view::npos) {
    return;
  }
  const std::string_view major = major_of(&library.real_path[number + 4]);
  unsigned found = 0;
  library.real_path[packages_end] = '\0';
  for_each_entry(library.real_path.data(), [&](std::string_view entry) {
    const std::string_view version = version_of_wheel(entry, family->wheel);
    // Two wheels of one library overwrite each other's files, and either may have come last.
    if (major_of(version) == major) copy_text(found++ == 0 ? version : "", library.version);
  });
  library.real_path[packages_end] = '/';
}

void find_dependant(LoadedLibrary& library) {
  const char* name = basename(library.path.data());
  library.needed_by[0] = '\0';
  bool is_needed = false;
  // Whatever was loaded after it did not bring it in.
  any_module([&](const dl_phdr_info& module) {
    if (std::strcmp(module.dlpi_name, library.path.data()) == 0) return true;
    is_needed = is_linked_to(module, name);
    if (is_needed) copy_text(module.dlpi_name, library.needed_by);
    return is_needed;
  });
  if (is_needed && library.needed_by[0] == '\0') read_link("/proc/self/exe", library.needed_by);
}

}  // namespace

uint64_t library_load_count() {
  uint64_t count = 0;
  any_module([&](const dl_phdr_info& module) {
    count = module.dlpi_adds;
    return true;
  });
  return count;
}

bool find_cuda_library(size_t& position, LoadedLibrary& library) {
  size_t index = 0;
  return any_module([&](const dl_phdr_info& module) {
    if (index++ < position || common::library_family(module.dlpi_name) == nullptr) return false;
    position = index;
    copy_text(module.dlpi_name, library.path);
    return true;
  });
}

void describe_cuda_library(LoadedLibrary& library) {
  const KeepErrno keep;
  follow_links(library.path.data(), library.real_path);
  find_wheel_version(library);
  find_dependant(library);
}

}  // namespace gpushim::platform
