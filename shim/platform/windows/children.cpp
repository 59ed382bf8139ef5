// Follows the processes that the program starts. A venv's python.exe is only a launcher.
#include "shim/base/settings.h"
#include "shim/platform/windows/lifetime.h"
#include "shim/platform/windows/modules.h"

namespace gpushim::platform {
namespace {

// Every form of CreateProcess, narrow or wide, leads here.
using Create = BOOL(HANDLE token, const wchar_t* program, wchar_t* line, void* process_security,
                    void* thread_security, BOOL inherits, DWORD flags, void* variables,
                    const wchar_t* folder, STARTUPINFOW* startup, PROCESS_INFORMATION* child,
                    HANDLE* new_token);
constinit Create* real_create = nullptr;

// In ASCII, since each child reads it in a code page of its own.
constinit std::array<char, MAX_PATH> own_path{};

// A process that cannot load a DLL in its imports does not start at all.
bool can_load_shim(HANDLE process) {
  BOOL is_32_bit = FALSE;
  PROCESS_MITIGATION_BINARY_SIGNATURE_POLICY signatures{};
  GetProcessMitigationPolicy(process, ProcessSignaturePolicy, &signatures, sizeof signatures);
  return IsWow64Process(process, &is_32_bit) != 0 && is_32_bit == FALSE &&
         signatures.MicrosoftSignedOnly == 0 && signatures.StoreSignedOnly == 0 &&
         GetFileAttributesA(own_path.data()) != INVALID_FILE_ATTRIBUTES;
}

BOOL create_process(HANDLE token, const wchar_t* program, wchar_t* line, void* process_security,
                    void* thread_security, BOOL inherits, DWORD flags, void* variables,
                    const wchar_t* folder, STARTUPINFOW* startup, PROCESS_INFORMATION* child,
                    HANDLE* new_token) {
  // Another user, or a sandbox, may not be allowed to read the shim's file.
  const bool is_followed = token == nullptr && child != nullptr;
  const BOOL result = real_create(token, program, line, process_security, thread_security, inherits,
                                  flags | (is_followed ? CREATE_SUSPENDED : 0), variables, folder,
                                  startup, child, new_token);
  if (result == FALSE || !is_followed) return result;
  const KeepLastError keep;
  if (can_load_shim(child->hProcess) && !inject(child->hProcess, own_path.data())) {
    say("not recording child process %lu: gpushim could not be loaded into it", child->dwProcessId);
  }
  if ((flags & CREATE_SUSPENDED) == 0) ResumeThread(child->hThread);
  return result;
}

bool find_own_path() {
  const auto is_ascii = [](const WidePath& path) {
    return std::ranges::all_of(std::wstring_view(path.data()), [](wchar_t c) { return c < 0x80; });
  };
  WidePath path{};
  GetModuleFileNameW(own_image().at<HINSTANCE__>(0), path.data(), path.size());
  if (!is_ascii(path)) GetShortPathNameW(path.data(), path.data(), path.size());
  return is_ascii(path) && !to_utf8(path.data(), own_path).empty();
}

}  // namespace

void hook_process_creation() {
  if (find_own_path()) hook_system_function("CreateProcessInternalW", real_create, create_process);
}

}  // namespace gpushim::platform
