// The machine around the process: its memory and its other processes.
#include "shim/memory/host.h"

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

}  // namespace gpushim::platform
