// The machine around the process: its memory, its other processes and the driver's cache.
#include "shim/memory/host.h"

#include <cstdio>
#include <cstdlib>

#include "shim/platform/windows/win32.h"
#include "shim/probes/system.h"

namespace gpushim::platform {

HostMemory host_memory() {
  const KeepLastError keep;
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return {status.ullTotalPhys, status.ullAvailPhys};
}

void* management_function(const char* name) {
  const KeepLastError keep;
  HMODULE library = GetModuleHandleW(L"nvml.dll");
  if (library == nullptr)
    library = LoadLibraryExW(L"nvml.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  return library != nullptr ? reinterpret_cast<void*>(GetProcAddress(library, name)) : nullptr;
}

bool sees_every_process() { return true; }

void find_process_name(uint32_t pid, std::span<char> name) {
  const KeepLastError keep;
  HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
  if (process == nullptr) return;
  WidePath path{};
  DWORD size = path.size();
  if (QueryFullProcessImageNameW(process, 0, path.data(), &size) != 0) {
    const std::wstring_view whole = path.data();
    to_utf8(&path[whole.rfind(L'\\') + 1], name);
  }
  CloseHandle(process);
}

// A DLL has no names but those that it exports, so strict growth finds no allocator and says so.
void find_functions(const Module& /*module*/, std::span<const std::string_view> /*prefixes*/,
                    std::span<CodeRange> /*ranges*/) {}

// Windows installs both sides of the driver together, and has no device nodes.
void note_kernel_driver(bool /*has_failed*/) {}

void examine_jit_cache(const char* chosen, JitCache& cache) {
  constexpr uint64_t kLeastRoom = 1 << 20;
  const KeepLastError keep;
  cache.state = format::CacheState::kUsable;
  const char* root = chosen != nullptr ? chosen : std::getenv("APPDATA");
  if (root == nullptr) return;
  std::snprintf(cache.folder.data(), cache.folder.size(), "%s%s", root,
                chosen != nullptr ? "" : "/NVIDIA/ComputeCache");
  make_absolute(cache.folder);
  WidePath wide;
  HANDLE folder = CreateFileW(to_wide(cache.folder.data(), wide), FILE_ADD_FILE,
                              FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  ULARGE_INTEGER room{};
  if (folder != INVALID_HANDLE_VALUE) {
    CloseHandle(folder);
    if (GetDiskFreeSpaceExW(wide.data(), &room, nullptr, nullptr) == 0 ||
        room.QuadPart >= kLeastRoom) {
      return;
    }
    cache.state = format::CacheState::kDiskFull;
  } else if (GetLastError() == ERROR_ACCESS_DENIED) {
    cache.state = format::CacheState::kUnwritable;
    std::snprintf(cache.reason.data(), cache.reason.size(), "Access is denied");
  } else {
    return;
  }
  cache.culprit = cache.folder;
}

}  // namespace gpushim::platform
