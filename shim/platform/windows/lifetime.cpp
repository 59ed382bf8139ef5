// The shim's arrival in a process, and the ends of its threads.
#include "shim/platform/windows/lifetime.h"

#include <cwchar>

#include "shim/hooks/startup.h"
#include "shim/objects/thread.h"
#include "shim/platform/windows/modules.h"

namespace gpushim::platform {
namespace {

constinit bool is_injected = false;
constinit bool is_in_charge = false;

void arrive(bool is_at_start) {
  is_injected = is_at_start && finish_injection();
  const bool is_active = load_shim();
  if (is_in_charge) apply_growth_setting();
  if (!is_active) return;
  // Its hooks and callbacks must outlive a FreeLibrary.
  HMODULE pinned = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     own_image().at<wchar_t>(0), &pinned);
  if (is_injected) {
    hook_exits();
    hook_process_creation();
    hook_library_loads();
  }
  watch_modules();
}

}  // namespace

bool was_injected() { return is_injected; }

void hook_system_function(const char* name, void** original, void* replacement) {
  for (const wchar_t* library : {L"kernelbase.dll", L"ntdll.dll"}) {
    HMODULE module = GetModuleHandleW(library);
    void* function = module != nullptr ? Image(module).find_export(name) : nullptr;
    if (function == nullptr) continue;
    *original = function;
    attach(std::array{Detour{original, replacement}});
    return;
  }
}

bool claim_process() {
  const KeepLastError keep;
  std::array<wchar_t, 48> name{};
  std::swprintf(name.data(), name.size(), L"Local\\gpushim-%u", process_id());
  is_in_charge = CreateMutexW(nullptr, FALSE, name.data()) == nullptr ||
                 GetLastError() != ERROR_ALREADY_EXISTS;
  return is_in_charge;
}

// DllMain hears of every thread's end.
void watch_thread_end(void* /*thread*/) {}

extern "C" BOOL WINAPI DllMain(HINSTANCE /*module*/, DWORD reason, void* is_whole_process) {
  const KeepLastError keep;
  if (reason == DLL_PROCESS_ATTACH) arrive(is_whole_process != nullptr);
  if (reason == DLL_THREAD_DETACH && locals.thread != nullptr) retire_thread(locals.thread);
  if (reason == DLL_PROCESS_DETACH && !is_injected) note_unseen_exit();
  return TRUE;
}

}  // namespace gpushim::platform
