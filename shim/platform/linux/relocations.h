// The words of a loaded module that the loader filled in, for the shim to change.
#pragma once

#include <link.h>

#include <span>

namespace gpushim::platform {

struct Relocations {
  std::span<const ElfW(Rela)> symbolic;
  // Those of the procedure linkage table.
  std::span<const ElfW(Rela)> calls;
  const ElfW(Sym) * symbols;
  const char* names;
};
Relocations relocations_of(const link_map& module);

// The loader must have finished with the module.
void write_word(char* place, const void* value);

}  // namespace gpushim::platform
