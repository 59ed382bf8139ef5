#include "tools/platform/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "tools/platform/file.h"

namespace gpushim::os {
namespace {

// libdw's own lookups scan every symbol for each address, settle for one that does not cover it,
// and miss the units of clang, which writes no .debug_aranges.
template <typename Value>
class RangeIndex {
 public:
  void add(uint64_t start, uint64_t end, Value value) {
    // The linker leaves the functions that it discards at address zero.
    if (start != 0 && start < end) ranges_.push_back({start, end, value});
  }

  void sort() {
    std::stable_sort(ranges_.begin(), ranges_.end(),
                     [](const Range& a, const Range& b) { return a.start < b.start; });
  }

  // Of ranges that start together, the last added wins.
  Value* find(uint64_t address) {
    auto after = std::partition_point(ranges_.begin(), ranges_.end(),
                                      [&](const Range& range) { return range.start <= address; });
    return after != ranges_.begin() && address < (--after)->end ? &after->value : nullptr;
  }

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    Value value;
  };
  std::vector<Range> ranges_;
};

using DieIndex = RangeIndex<Dwarf_Die>;

int add_die(Dwarf_Die* die, void* index) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
    static_cast<DieIndex*>(index)->add(start, end, *die);
  }
  return DWARF_CB_OK;
}

std::string function_name(Dwarf_Die* die) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute;
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute))) {
      return text;
    }
  }
  return {};
}

Dwarf_Word number(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

std::string source_path(Dwarf_Die* unit, const char* file) {
  if (file == nullptr) return {};
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  const bool is_known = folder != nullptr && folder[0] == '/';
  return (std::filesystem::path(is_known ? folder : "") / file).lexically_normal();
}

SourcePlace call_site(Dwarf_Die* unit, Dwarf_Die* inlined) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(unit, &files, nullptr) != 0) return {};
  const char* file = dwarf_filesrc(files, number(inlined, DW_AT_call_file), nullptr, nullptr);
  return {{}, source_path(unit, file), static_cast<uint32_t>(number(inlined, DW_AT_call_line))};
}

// Outermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die scope, uint64_t address) {
  std::vector<Dwarf_Die> calls;
  for (int status = dwarf_child(&scope, &scope); status == 0;) {
    if (dwarf_haspc(&scope, address) != 1) {
      status = dwarf_siblingof(&scope, &scope);
      continue;
    }
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
    status = dwarf_child(&scope, &scope);
  }
  return calls;
}

class ElfDebugInfo final : public DebugInfo {
 public:
  bool load(const ModuleIdentity& identity) {
    const File file(identity.path);
    const int descriptor = dup(static_cast<int>(file.handle()));
    module_ = dwfl_report_elf(session_.get(), "", identity.path.c_str(), descriptor, 0, true);
    if (module_ == nullptr) close(descriptor);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    if (module_ == nullptr || !is_same_file(identity, file.status())) return false;
    index_symbols();
    index_units();
    return true;
  }

  std::vector<SourcePlace> places(uint64_t address) override {
    std::vector<SourcePlace> found = source_places(address - dwarf_bias_);
    if (const char** symbol = symbols_.find(address)) found.back().function = *symbol;
    return found;
  }

 private:
  bool is_same_file(const ModuleIdentity& identity, const FileStatus& status) const {
    if (identity.build_id.empty()) {
      return status.size == identity.file_size && status.modified_unix_ns == identity.modified_ns;
    }
    const unsigned char* bytes = nullptr;
    GElf_Addr address = 0;
    const int size = dwfl_module_build_id(module_, &bytes, &address);
    return size > 0 && identity.build_id == std::string(bytes, bytes + size);
  }

  void index_symbols() {
    const int count = dwfl_module_getsymtab(module_);
    for (int index = 1; index < count; ++index) {
      GElf_Sym symbol;
      GElf_Addr start = 0;
      const char* name =
          dwfl_module_getsym_info(module_, index, &symbol, &start, nullptr, nullptr, nullptr);
      if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
          symbol.st_shndx != SHN_UNDEF) {
        symbols_.add(start, start + symbol.st_size, name);
      }
    }
    symbols_.sort();
  }

  void index_units() {
    Dwarf_Die* unit = nullptr;
    while ((unit = dwfl_module_nextcu(module_, unit, &dwarf_bias_)) != nullptr) {
      add_die(unit, &units_);
    }
    units_.sort();
  }

  Dwarf_Die* find_function(Dwarf_Die* unit, uint64_t address) {
    const auto [entry, is_new] = functions_.try_emplace(dwarf_dieoffset(unit));
    if (is_new) {
      dwarf_getfuncs(unit, add_die, &entry->second, 0);
      entry->second.sort();
    }
    return entry->second.find(address);
  }

  std::vector<SourcePlace> source_places(uint64_t address) {
    std::vector<SourcePlace> found(1);
    Dwarf_Die* unit = units_.find(address);
    if (unit == nullptr) return found;
    int line = 0;
    Dwarf_Line* row = dwarf_getsrc_die(unit, address);
    if (dwarf_lineno(row, &line) == 0) {
      found[0].file = source_path(unit, dwarf_linesrc(row, nullptr, nullptr));
      found[0].line = line;
    }
    Dwarf_Die* function = find_function(unit, address);
    if (function == nullptr) return found;
    for (auto calls = inlined_calls(*function, address); !calls.empty(); calls.pop_back()) {
      found.back().function = function_name(&calls.back());
      found.push_back(call_site(unit, &calls.back()));
    }
    found.back().function = function_name(function);
    return found;
  }

  static constexpr Dwfl_Callbacks kCallbacks = {nullptr, dwfl_standard_find_debuginfo,
                                                dwfl_offline_section_address, nullptr};
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{dwfl_begin(&kCallbacks), dwfl_end};
  Dwfl_Module* module_ = nullptr;
  Dwarf_Addr dwarf_bias_ = 0;
  RangeIndex<const char*> symbols_;
  DieIndex units_;
  std::map<Dwarf_Off, DieIndex> functions_;
};

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::open(const ModuleIdentity& module) {
  // Otherwise libdw asks those servers about every library that has no debug information here.
  unsetenv("DEBUGINFOD_URLS");
  try {
    auto info = std::make_unique<ElfDebugInfo>();
    return info->load(module) ? std::move(info) : nullptr;
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

}  // namespace gpushim::os
