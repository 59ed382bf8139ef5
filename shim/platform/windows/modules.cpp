#include "shim/platform/windows/modules.h"

#include <psapi.h>

#include "shim/base/atomic.h"
#include "shim/hooks/startup.h"
#include "shim/platform.h"
#include "shim/platform/windows/cuda_hooks.h"
#include "shim/platform/windows/libraries.h"

extern "C" {
// The linker defines it.
extern char __ImageBase[];

struct DllNotification {
  ULONG flags;
  const UNICODE_STRING* path;
  const UNICODE_STRING* name;
  void* base;
};
NTSTATUS NTAPI LdrFindEntryForAddress(const void* address, LDR_DATA_TABLE_ENTRY** entry);
}

namespace gpushim::platform {
namespace {

// The loader tells of an unloading while the DLL is still on its lists.
constinit void* leaving = nullptr;

void* module_at(const void* address) {
  void* base = nullptr;
  RtlPcToFileHeader(const_cast<void*>(address), &base);
  if (base == nullptr) return driver_of_trampoline(address);
  return base != load_relaxed(leaving) ? base : nullptr;
}

void arrived(void* base, std::wstring_view wide_path) {
  // The loader calls on one thread at a time.
  static constinit common::Path buffer{};
  const std::string_view path = to_trace_path(wide_path, buffer);
  add_library(Image(base), path);
  hook_library(Image(base), path);
}

void CALLBACK on_notification(ULONG reason, const DllNotification* module, void* /*context*/) {
  constexpr ULONG kLoaded = 1;
  const KeepLastError keep;
  if (reason == kLoaded) {
    arrived(module->base, view_of(*module->path));
    return;
  }
  store_relaxed(leaving, module->base);
  remove_library(Image(module->base));
  forget_hooks(Image(module->base));
  forget_unloaded_code();
  store_relaxed(leaving, nullptr);
}

std::span<HMODULE> list_modules(std::span<HMODULE> room) {
  DWORD size = 0;
  EnumProcessModules(GetCurrentProcess(), room.data(), room.size_bytes(), &size);
  return room.first(std::min(size / sizeof(HMODULE), room.size()));
}

}  // namespace

Image own_image() { return Image(__ImageBase); }

bool has_started(HMODULE module) {
  constexpr size_t kFlagsOffset = 0x68;
  constexpr ULONG kProcessAttachCalled = 0x80000;
  LDR_DATA_TABLE_ENTRY* entry = nullptr;
  return NT_SUCCESS(LdrFindEntryForAddress(module, &entry)) &&
         (*Image(entry).at<ULONG>(kFlagsOffset) & kProcessAttachCalled) != 0;
}

void watch_modules() {
  using Register = NTSTATUS NTAPI(ULONG, decltype(&on_notification), void*, void**);
  void* cookie = nullptr;
  if (auto* add = reinterpret_cast<Register*>(
          Image(GetModuleHandleW(L"ntdll.dll")).find_export("LdrRegisterDllNotification"))) {
    add(0, on_notification, nullptr, &cookie);
  }
  std::array<HMODULE, 1024> room{};
  WidePath path;
  for (HMODULE module : list_modules(room)) {
    arrived(module, {path.data(), GetModuleFileNameW(module, path.data(), path.size())});
  }
}

bool is_in_a_module(const void* address) { return module_at(address) != nullptr; }

bool is_in_shim(const void* address) { return own_image().holds(address); }

bool find_module(const void* address, Module& module) {
  const KeepLastError keep;
  void* const base = module_at(address);
  if (base == nullptr) return false;
  module.begin = module.load_bias = reinterpret_cast<uintptr_t>(base);
  module.end = module.begin + Image(base).size();
  module.build_id = {};
  WidePath path{};
  GetModuleFileNameW(static_cast<HMODULE>(base), path.data(), path.size());
  to_trace_path(path.data(), module.path);
  WIN32_FILE_ATTRIBUTE_DATA file{};
  GetFileAttributesExW(path.data(), GetFileExInfoStandard, &file);
  module.file_size = uint64_t{file.nFileSizeHigh} << 32 | file.nFileSizeLow;
  module.modified_ns = to_unix_nanoseconds(file.ftLastWriteTime);
  return true;
}

const char* exported_name(const void* address) {
  void* const base = module_at(address);
  return base != nullptr ? Image(base).name_of_export(address) : nullptr;
}

void* interpreter_symbol(const char* name) {
  const KeepLastError keep;
  std::array<HMODULE, 1024> room{};
  for (HMODULE module : list_modules(room)) {
    if (FARPROC address = GetProcAddress(module, name)) return reinterpret_cast<void*>(address);
  }
  return nullptr;
}

}  // namespace gpushim::platform
