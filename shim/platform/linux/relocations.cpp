#include "shim/platform/linux/relocations.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "shim/platform/linux/modules.h"

namespace gpushim::platform {
namespace {

// The loader has made the whole pages of this segment read-only by now.
bool is_protected(const char* place) {
  const uintptr_t page_mask = -static_cast<uintptr_t>(getpagesize());
  const auto page = reinterpret_cast<uintptr_t>(place) & page_mask;
  return any_module([&](const dl_phdr_info& module) {
    for (const ElfW(Phdr) & segment : segments(module)) {
      const uintptr_t begin = module.dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO && page >= (begin & page_mask) &&
          page < ((begin + segment.p_memsz) & page_mask)) {
        return true;
      }
    }
    return false;
  });
}

}  // namespace

Relocations relocations_of(const link_map& module) {
  const auto value_of = [&](ElfW(Sxword) tag) -> uintptr_t {
    const ElfW(Dyn)* entry = module.l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  };
  // The loader relocates these entries only where they are writable.
  const auto address_of = [&](ElfW(Sxword) tag) {
    const uintptr_t address = value_of(tag);
    return address < module.l_addr ? address + module.l_addr : address;
  };
  const std::span all(reinterpret_cast<const ElfW(Rela)*>(address_of(DT_RELA)),
                      value_of(DT_RELASZ) / sizeof(ElfW(Rela)));
  const std::span calls(reinterpret_cast<const ElfW(Rela)*>(address_of(DT_JMPREL)),
                        value_of(DT_PLTRELSZ) / sizeof(ElfW(Rela)));
  return {all.subspan(value_of(DT_RELACOUNT)), calls,
          reinterpret_cast<const ElfW(Sym)*>(address_of(DT_SYMTAB)),
          reinterpret_cast<const char*>(address_of(DT_STRTAB))};
}

void write_word(char* place, const void* value) {
  char* const page = place - reinterpret_cast<uintptr_t>(place) % getpagesize();
  const bool was_protected = is_protected(place);
  if (was_protected && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
  std::memcpy(place, static_cast<const void*>(&value), sizeof value);
  if (was_protected) mprotect(page, 1, PROT_READ);
}

}  // namespace gpushim::platform
