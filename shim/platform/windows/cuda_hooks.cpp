#include "shim/platform/windows/cuda_hooks.h"

#include <utility>

#include "shim/base/settings.h"
#include "shim/common/cuda_libraries.h"
#include "shim/hooks/startup.h"
#include "shim/hooks/substitute.h"
#include "shim/hooks/unwrapped.h"
#include "shim/hooks/wrappers.h"
#include "shim/platform.h"
#include "shim/platform/windows/lifetime.h"
#include "shim/platform/windows/modules.h"
#include "shim/probes/handles.h"

namespace gpushim::platform {
namespace {

using probes::HandleCall;

constinit void* driver_base = nullptr;

// Trampolines lie in a few blocks of Windows' smallest size of allocation.
constexpr uintptr_t kBlockSize = 64 << 10;
constinit std::array<uintptr_t, 8> trampoline_blocks{};

struct HandleHook {
  void* function;
  void* trampoline;
};
// Two releases of cuDNN can share a process, and each has the call in two of its parts.
constexpr size_t kHandleSets = 4;
constinit std::array<std::array<HandleHook, kHandleSets>, static_cast<size_t>(HandleCall::kNone)>
    handle_hooks{};

// NOLINTBEGIN(bugprone-macro-parentheses): the lists come with their parentheses.
#define GPUSHIM_HANDLE_HOOK(name, parameters, arguments)                               \
  template <size_t Set>                                                                \
  int hooked_##name parameters {                                                       \
    const HandleHook& hook = handle_hooks[static_cast<size_t>(HandleCall::name)][Set]; \
    using Function = decltype(hooked_##name<Set>);                                     \
    return probes::create_handle(HandleCall::name, hook.function, [&] {                \
      return reinterpret_cast<Function*>(hook.trampoline) arguments;                   \
    });                                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)
GPUSHIM_HANDLE_CALLS(GPUSHIM_HANDLE_HOOK)

template <size_t... Sets>
void hook_handle_calls(Image library, std::index_sequence<Sets...> /*sets*/) {
  const auto hook = [&](HandleCall call, const std::array<void*, kHandleSets>& replacements) {
    void* const function = library.find_export(probes::name_of(call));
    auto& hooks = handle_hooks[static_cast<size_t>(call)];
    const auto unused = std::ranges::find(hooks, nullptr, &HandleHook::function);
    if (function == nullptr || unused == hooks.end()) return;
    *unused = {function, function};
    attach(std::array{Detour{&unused->trampoline, replacements[unused - hooks.begin()]}});
  };
#define GPUSHIM_HOOK(name, parameters, arguments) \
  hook(HandleCall::name, {reinterpret_cast<void*>(&hooked_##name<Sets>)...});
  GPUSHIM_HANDLE_CALLS(GPUSHIM_HOOK)
}

void note_trampoline(const void* address) {
  const uintptr_t block = reinterpret_cast<uintptr_t>(address) / kBlockSize;
  for (uintptr_t& known : trampoline_blocks) {
    if (compare_exchange(known, 0, block) || known == block) return;
  }
}

void hook_driver(Image library) {
  static constinit std::array<Detour, kEntryPointCount> detours{};
  size_t count = 0;
  library.any_export([&](const char* name, void* address) {
    const EntryPoint entry_point = driver::find_entry_point(name);
    // A function with two names would have its calls put down to the wrong one.
    if (entry_point == EntryPoint::kNone || library.name_of_export(address) == nullptr)
      return false;
    void*& target = trampoline_targets[0][static_cast<size_t>(entry_point)];
    if (compare_exchange(target, nullptr, address))
      detours[count++] = {&target, trampoline(0, entry_point)};
    return false;
  });
  const std::span attached(detours.data(), count);
  if (!attach(attached)) say("cannot patch nvcuda.dll, so the calls to it are not recorded");
  for (const Detour& detour : attached) {
    if (!library.holds(*detour.function)) note_trampoline(*detour.function);
  }
}

}  // namespace

void hook_library(Image library, std::string_view path) {
  const common::LibraryFamily* family = common::library_family(path);
  if (family == nullptr) return;
  if (!common::is_driver(family)) {
    if (was_injected()) hook_handle_calls(library, std::make_index_sequence<kHandleSets>());
  } else if (compare_exchange(driver_base, nullptr, library.base()) && was_injected()) {
    hook_driver(library);
  }
}

void forget_hooks(Image library) {
  if (compare_exchange(driver_base, library.base(), nullptr)) {
    for (uintptr_t& block : trampoline_blocks) store_relaxed(block, 0);
  }
  for (auto& hooks : handle_hooks) {
    for (HandleHook& hook : hooks) {
      if (library.holds(hook.function)) hook = {};
    }
  }
}

void* driver_of_trampoline(const void* address) {
  const uintptr_t block = reinterpret_cast<uintptr_t>(address) / kBlockSize;
  const auto is_it = [&](const uintptr_t& known) { return load_relaxed(known) == block; };
  return block != 0 && std::ranges::any_of(trampoline_blocks, is_it) ? load_relaxed(driver_base)
                                                                     : nullptr;
}

void* driver_function(const char* name) {
  void* const base = load_acquire(driver_base);
  if (base == nullptr) return nullptr;
  void* const original =
      load_relaxed(trampoline_targets[0][static_cast<size_t>(driver::find_entry_point(name))]);
  return was_injected() && original != nullptr ? original : Image(base).find_export(name);
}

bool has_driver_started() {
  void* const base = load_acquire(driver_base);
  return base != nullptr && has_started(static_cast<HMODULE>(base));
}

// GetProcAddress, for a program that has loaded the shim itself, and so has nothing patched.
extern "C" void* gpushim_GetProcAddress(HMODULE library, const char* name) {
  auto* const address = reinterpret_cast<void*>(GetProcAddress(library, name));
  const KeepLastError keep;
  if (address == nullptr || IS_INTRESOURCE(name) || was_injected() || !load_shim()) return address;
  if (library != load_acquire(driver_base) || !driver::has_driver_prefix(name)) {
    return probes::substitute(probes::find_handle_call(name), address);
  }
  const EntryPoint entry_point = driver::find_entry_point(name);
  return entry_point != EntryPoint::kNone ? substitute(entry_point, address)
                                          : watch_unwrapped(name, address);
}

}  // namespace gpushim::platform
