// The way in for programs that are linked to cuDNN, cuBLAS and their kind.
#include <cstring>

#include "shim/platform/linux/binding.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"
#include "shim/platform/linux/modules.h"
#include "shim/platform/linux/symbol_table.h"
#include "shim/probes/handles.h"

namespace gpushim::platform {
namespace {

// Every one of these libraries has a status of this number. Only a weak reference, or one that is
// bound lazily, can get this far with nothing behind it.
constexpr int kFailure = 1;

const char* version_in(const void* code, const char* name) {
  const char* version = nullptr;
  any_module([&](const dl_phdr_info& module) {
    if (segment_at(module, code) == nullptr) return false;
    version = symbol_version(module, name);
    return true;
  });
  return version;
}

bool satisfies(const char* version, const char* wanted) {
  return version == nullptr || wanted == nullptr || std::strcmp(version, wanted) == 0;
}

// Clients of cuDNN 8 and 9 in one process both bind to the shim, and so does TensorFlow, to its own
// stub. The version that the caller was linked to tells them apart, and then its scope.
void* bind_handle_call(const char* name, const void* caller) {
  const KeepErrno keep;
  const char* wanted = version_in(caller, name);
  void* first = nullptr;
  unsigned count = 0;
  any_module([&](const dl_phdr_info& module) {
    void* address = exported_by(module, name);
    if (address != nullptr && exported_by(module, kMarkOfShim) == nullptr &&
        satisfies(symbol_version(module, name), wanted) && count++ == 0) {
      first = address;
    }
    return false;
  });
  if (count < 2) return count == 1 ? first : find_definitions(name).address;
  for (void* address : {find_next_symbol(name), find_in_own_scope(caller, name)}) {
    if (address != nullptr && satisfies(version_in(address, name), wanted)) return address;
  }
  return first;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the lists come with their parentheses.
#define GPUSHIM_EXPORTED(name, parameters, arguments)                          \
  GPUSHIM_EXPORT int name parameters {                                         \
    void* const target = bind_handle_call(#name, __builtin_return_address(0)); \
    if (target == nullptr) return kFailure;                                    \
    return probes::create_handle(probes::HandleCall::name, target, [&] {       \
      return reinterpret_cast<int(*) parameters>(target) arguments;            \
    });                                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)
GPUSHIM_HANDLE_CALLS(GPUSHIM_EXPORTED)

}  // namespace gpushim::platform
