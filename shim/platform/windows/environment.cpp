// The environment, in UTF-8. Windows keeps one for the process, and each C runtime in it keeps a
// copy that it made as it started, in the user's code page.
#include <cstring>

#include "shim/base/arena.h"
#include "shim/base/handle_table.h"
#include "shim/base/lock.h"
#include "shim/platform/windows/modules.h"

namespace gpushim::platform {
namespace {

constinit Lock lock;
// By their hash, so that asking again and again takes no more memory.
constinit HandleTable<char*> copies;

char* lasting_copy(std::wstring_view text) {
  const uint64_t key =
      hash_bytes({reinterpret_cast<const char*>(text.data()), text.size() * sizeof(wchar_t)});
  if (char* known = copies.peek(key)) return known;
  const size_t size = 3 * text.size() + 1;
  char* copy = make_zeroed_forever<char>(size);
  if (copy == nullptr) return nullptr;
  to_utf8(text, {copy, size});
  const Guard guard(lock);
  copies.set(key, copy);
  return copy;
}

}  // namespace

char** environment() {
  const KeepLastError keep;
  wchar_t* const block = GetEnvironmentStringsW();
  if (block == nullptr) return nullptr;
  size_t count = 0;
  for (const wchar_t* entry = block; *entry != L'\0'; entry += std::wcslen(entry) + 1) ++count;
  auto** const entries = make_zeroed_forever<char*>(count + 1);
  char** next = entries;
  for (wchar_t* entry = block; next != nullptr && *entry != L'\0';
       entry += std::wcslen(entry) + 1) {
    // Names are the same in any case here, and the shim knows them in capitals.
    for (wchar_t* letter = entry; *letter != L'=' && *letter != L'\0'; ++letter) {
      if (*letter >= L'a' && *letter <= L'z') *letter -= L'a' - L'A';
    }
    *next++ = lasting_copy(entry);
  }
  FreeEnvironmentStringsW(block);
  return entries;
}

void set_variable(const char* name, const char* value) {
  const KeepLastError keep;
  std::array<wchar_t, 128> wide_name;
  WidePath wide_value;
  to_wide(name, wide_name);
  to_wide(value != nullptr ? value : "", wide_value);
  for (const wchar_t* name_of_runtime : {L"ucrtbase.dll", L"msvcrt.dll"}) {
    HMODULE runtime = GetModuleHandleW(name_of_runtime);
    if (runtime == nullptr || !has_started(runtime)) continue;
    using Put = int(const wchar_t*, const wchar_t*);
    if (auto* put = reinterpret_cast<Put*>(Image(runtime).find_export("_wputenv_s"))) {
      put(wide_name.data(), wide_value.data());
    }
  }
  SetEnvironmentVariableW(wide_name.data(), value != nullptr ? wide_value.data() : nullptr);
}

// The linker sends the shim's own calls of getenv here.
extern "C" char* __wrap_getenv(const char* name) {
  const KeepLastError keep;
  std::array<wchar_t, 128> wide_name;
  WidePath value;
  SetLastError(ERROR_SUCCESS);
  const DWORD size = GetEnvironmentVariableW(to_wide(name, wide_name), value.data(), value.size());
  if (GetLastError() == ERROR_ENVVAR_NOT_FOUND || size >= value.size()) return nullptr;
  return lasting_copy({value.data(), size});
}

}  // namespace gpushim::platform
