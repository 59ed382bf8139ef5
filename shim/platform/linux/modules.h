// The loaded modules, as the loader lists them.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

#include "shim/platform/linux/fork.h"

namespace gpushim::platform {

// Stops at the first module for which `visit` returns true. It must not call the loader.
template <typename Visit>
bool any_module(Visit visit) {
  const ForkExcluded no_fork;
  const auto call = [](dl_phdr_info* module, size_t /*size*/, void* closure) -> int {
    return (*static_cast<Visit*>(closure))(*module);
  };
  return dl_iterate_phdr(call, &visit) != 0;
}

inline std::span<const ElfW(Phdr)> segments(const dl_phdr_info& module) {
  return {module.dlpi_phdr, module.dlpi_phnum};
}

inline const ElfW(Phdr) * segment_at(const dl_phdr_info& module, const void* address) {
  const uintptr_t in_file = reinterpret_cast<uintptr_t>(address) - module.dlpi_addr;
  for (const ElfW(Phdr) & segment : segments(module)) {
    if (segment.p_type == PT_LOAD && in_file - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

}  // namespace gpushim::platform
