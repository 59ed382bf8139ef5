// Gives a library back its own variables. Some keep the driver's functions in globals of the same
// names, such as `int (*cuInit)(unsigned)`. The loader binds those to the shim's functions,
// whatever their type, and the first assignment would then crash.
#include <link.h>

#include <cstring>
#include <span>

#include "machine.h"
#include "shim/platform.h"
#include "shim/platform/linux/binding.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"
#include "shim/platform/linux/relocations.h"

// The linker defines these, around the shim's code.
extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], etext[];

namespace gpushim::platform {
namespace {

// A sanitizer intercepts dl_iterate_phdr, and may not have started. The list holds still here.
const link_map* module_of(uintptr_t code) {
  const link_map* nearest = nullptr;
  for (const link_map* each = _r_debug.r_map; each != nullptr; each = each->l_next) {
    if (each->l_addr <= code && (nearest == nullptr || each->l_addr > nearest->l_addr)) {
      nearest = each;
    }
  }
  return nearest;
}

bool is_variable(const void* address) {
  Dl_info unused;
  void* symbol = nullptr;
  return address != nullptr && dladdr1(address, &unused, &symbol, RTLD_DL_SYMENT) != 0 &&
         symbol != nullptr &&
         ELF64_ST_TYPE(static_cast<const ElfW(Sym)*>(symbol)->st_info) == STT_OBJECT;
}

void rebind(char* place, const char* name, bool is_copy, const void* caller) {
  const KeepErrno keep;
  const void* variable = find_definition_for(caller, name);
  if (!is_variable(variable)) variable = find_in_own_scope(caller, name);
  if (!is_variable(variable)) return;
  if (!is_copy) return write_word(place, variable);
  // The program's own copy may have been filled from the shim's code.
  const void* function = find_symbol_in("libgpushim.so", name);
  if (function != nullptr && std::memcmp(place, function, sizeof(void*)) == 0) {
    write_word(place, *static_cast<const void* const*>(variable));
  }
}

void rebind_variables(const link_map& module) {
  const Relocations table = relocations_of(module);
  if (table.symbols == nullptr) return;
  for (const ElfW(Rela) & each : table.symbolic) {
    const uint32_t kind = ELF64_R_TYPE(each.r_info);
    auto* place = reinterpret_cast<char*>(module.l_addr + each.r_offset);
    if (kind == kAddressRelocation || kind == kTableRelocation) {
      const char* target = nullptr;
      __builtin_memcpy(static_cast<void*>(&target), place, sizeof target);
      if (target < __ehdr_start || target >= etext) continue;
    } else if (kind != kCopyRelocation) {
      continue;
    }
    const ElfW(Sym)& symbol = table.symbols[ELF64_R_SYM(each.r_info)];
    const char* name = table.names + symbol.st_name;
    if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && name[0] == 'c' && name[1] == 'u') {
      rebind(place, name, kind == kCopyRelocation, module.l_ld);
    }
  }
}

}  // namespace

// The start-up code of every module calls this if it exists, after relocation and before the
// module's constructors. A program built for gprof has its own, and goes without.
GPUSHIM_EXPORT void __gmon_start__() {
  // The program's turn comes last, and its libraries' constructors use its copies of variables.
  static constinit bool has_begun = false;
  const link_map* program = _r_debug.r_map;
  if (!has_begun) {
    has_begun = true;
    rebind_variables(*program);
  }
  const link_map* module = module_of(reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  if (module != nullptr && module != program) rebind_variables(*module);
}

}  // namespace gpushim::platform
