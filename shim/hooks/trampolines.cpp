#include "shim/hooks/wrappers.h"

namespace gpushim {
namespace {
namespace trampolines {

#define GPUSHIM_WRAPPER(symbol, is_per_thread, parameters, arguments, body)                      \
  template <size_t Set>                                                                          \
  CUresult symbol parameters {                                                                   \
    forward_to = load_relaxed(trampoline_targets[Set][static_cast<size_t>(EntryPoint::symbol)]); \
    return wrapper::symbol arguments;                                                            \
  }
#include "shim/wrappers.inc"
#undef GPUSHIM_WRAPPER

}  // namespace trampolines
}  // namespace

constinit std::array<std::array<void*, kEntryPointCount + 1>, kTrampolineSets> trampoline_targets{};

// A switch, since a table of addresses would need relocating in every process.
void* trampoline(size_t set, EntryPoint entry_point) {
  if (void* direct = set == 0 ? direct_entry(entry_point) : nullptr) return direct;
  switch (entry_point) {
#define GPUSHIM_WRAPPER(symbol, is_per_thread, parameters, arguments, body) \
  case EntryPoint::symbol:                                                  \
    return reinterpret_cast<void*>(set == 0 ? &trampolines::symbol<0> : &trampolines::symbol<1>);
#include "shim/wrappers.inc"
    case EntryPoint::kNone:
      break;
  }
  return nullptr;
}

}  // namespace gpushim
