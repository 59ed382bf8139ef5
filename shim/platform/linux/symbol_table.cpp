#include "shim/platform/linux/symbol_table.h"

#include <cstdint>
#include <cstring>
#include <span>

namespace gpushim::platform {
namespace {

class SymbolTable {
 public:
  explicit SymbolTable(const dl_phdr_info& module) : bias_(module.dlpi_addr) {
    for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      if (segment.p_type != PT_DYNAMIC) continue;
      const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(bias_ + segment.p_vaddr);
      entries_ = entry;
      for (; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_SYMTAB) point(symbols_, *entry);
        if (entry->d_tag == DT_STRTAB) point(names_, *entry);
        if (entry->d_tag == DT_VERSYM) point(versions_, *entry);
        if (entry->d_tag == DT_GNU_HASH) point(gnu_hash_, *entry);
        if (entry->d_tag == DT_HASH) point(old_hash_, *entry);
        if (entry->d_tag == DT_VERDEF) point(defined_versions_, *entry);
        if (entry->d_tag == DT_VERNEED) point(needed_versions_, *entry);
      }
    }
  }

  void* find(const char* name) const {
    const uint32_t index = find_definition(name);
    return index != 0 ? reinterpret_cast<void*>(bias_ + symbols_[index].st_value) : nullptr;
  }

  const char* version_of(const char* name) const {
    if (versions_ == nullptr) return nullptr;
    if (const uint32_t index = find_definition(name)) return defined_version(versions_[index]);
    const uint32_t index = find_reference(name);
    return index != 0 ? needed_version(versions_[index]) : nullptr;
  }

  bool needs(const char* file) const {
    for (const auto* entry = entries_; names_ != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_NEEDED && std::strcmp(names_ + entry->d_un.d_val, file) == 0)
        return true;
    }
    return false;
  }

 private:
  // These tables are lists, in which an offset of zero is the end.
  template <typename T>
  static const T* after(const void* start, uint32_t offset) {
    return offset != 0 ? reinterpret_cast<const T*>(static_cast<const char*>(start) + offset)
                       : nullptr;
  }

  const char* defined_version(ElfW(Half) number) const {
    for (const auto* each = defined_versions_; each != nullptr && number > VER_NDX_GLOBAL;
         each = after<ElfW(Verdef)>(each, each->vd_next)) {
      if (each->vd_ndx == number)
        return names_ + after<ElfW(Verdaux)>(each, each->vd_aux)->vda_name;
    }
    return nullptr;
  }

  const char* needed_version(ElfW(Half) number) const {
    for (const auto* file = needed_versions_; file != nullptr;
         file = after<ElfW(Verneed)>(file, file->vn_next)) {
      for (const auto* each = after<ElfW(Vernaux)>(file, file->vn_aux); each != nullptr;
           each = after<ElfW(Vernaux)>(each, each->vna_next)) {
        if (each->vna_other == number) return names_ + each->vna_name;
      }
    }
    return nullptr;
  }

  uint32_t find_definition(const char* name) const {
    if (symbols_ == nullptr || names_ == nullptr) return 0;
    if (gnu_hash_ != nullptr) return find_by_gnu_hash(name);
    return old_hash_ != nullptr ? find_by_old_hash(name) : 0;
  }

  // GNU's table leaves out undefined symbols, which come first. The old one counts them all.
  uint32_t find_reference(const char* name) const {
    const uint32_t* hash = gnu_hash_ != nullptr ? gnu_hash_ : old_hash_;
    if (symbols_ == nullptr || names_ == nullptr || hash == nullptr) return 0;
    for (uint32_t index = 1; index < hash[1]; ++index) {
      if (std::strcmp(names_ + symbols_[index].st_name, name) == 0) return index;
    }
    return 0;
  }

  // The loader relocates these entries only where they are writable.
  template <typename T>
  void point(const T*& table, const ElfW(Dyn) & entry) const {
    const uintptr_t address = entry.d_un.d_ptr;
    table = reinterpret_cast<const T*>(address < bias_ ? address + bias_ : address);
  }

  bool defines(uint32_t index, const char* name) const {
    constexpr ElfW(Half) kNotDefaultVersion = 0x8000;
    const ElfW(Sym)& symbol = symbols_[index];
    // The value of an indirect function or a thread-local is not its address.
    return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) <= STT_FUNC &&
           (versions_ == nullptr || (versions_[index] & kNotDefaultVersion) == 0) &&
           std::strcmp(names_ + symbol.st_name, name) == 0;
  }

  uint32_t find_by_gnu_hash(const char* name) const {
    const uint32_t bucket_count = gnu_hash_[0];
    const uint32_t first_hashed = gnu_hash_[1];
    const uint32_t* buckets = gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(void*) / sizeof(uint32_t));
    if (bucket_count == 0) return 0;
    uint32_t hash = 5381;
    for (const char* letter = name; *letter != '\0'; ++letter) {
      hash = hash * 33 + static_cast<unsigned char>(*letter);
    }
    for (uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
      if (defines(index, name)) return index;
      const bool ends_chain = (buckets[bucket_count + index - first_hashed] & 1) != 0;
      if (ends_chain) break;
    }
    return 0;
  }

  uint32_t find_by_old_hash(const char* name) const {
    const uint32_t bucket_count = old_hash_[0];
    const uint32_t* buckets = old_hash_ + 2;
    if (bucket_count == 0) return 0;
    uint32_t hash = 0;
    for (const char* letter = name; *letter != '\0'; ++letter) {
      hash = (hash << 4) + static_cast<unsigned char>(*letter);
      hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = buckets[hash % bucket_count];
    while (index != 0 && !defines(index, name)) index = buckets[bucket_count + index];
    return index;
  }

  uintptr_t bias_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  const ElfW(Half) * versions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* old_hash_ = nullptr;
  const ElfW(Dyn) * entries_ = nullptr;
  const ElfW(Verdef) * defined_versions_ = nullptr;
  const ElfW(Verneed) * needed_versions_ = nullptr;
};

}  // namespace

void* exported_by(const dl_phdr_info& module, const char* name) {
  return SymbolTable(module).find(name);
}

const char* symbol_version(const dl_phdr_info& module, const char* name) {
  return SymbolTable(module).version_of(name);
}

bool is_linked_to(const dl_phdr_info& module, const char* file) {
  return SymbolTable(module).needs(file);
}

}  // namespace gpushim::platform
