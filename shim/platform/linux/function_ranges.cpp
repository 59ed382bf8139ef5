// Functions that a library does not export, from the symbol table in its file.
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "shim/memory/host.h"
#include "shim/platform/linux/keep_errno.h"

namespace gpushim::platform {
namespace {

using File = std::span<const char>;

// Empty unless the items lie within the file.
template <typename Item>
std::span<const Item> items_at(File file, uint64_t offset, uint64_t bytes) {
  if (offset > file.size() || bytes > file.size() - offset || offset % alignof(Item) != 0)
    return {};
  return {reinterpret_cast<const Item*>(file.data() + offset), bytes / sizeof(Item)};
}

std::span<const ElfW(Shdr)> sections_of(File file) {
  const auto header = items_at<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr)));
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return {};
  return items_at<ElfW(Shdr)>(file, header[0].e_shoff, header[0].e_shnum * sizeof(ElfW(Shdr)));
}

void search(File file, uintptr_t load_bias, std::span<const std::string_view> prefixes,
            std::span<CodeRange> ranges) {
  const auto sections = sections_of(file);
  for (const ElfW(Shdr) & table : sections) {
    const bool has_symbols = table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM;
    if (!has_symbols || table.sh_link >= sections.size()) continue;
    const File names =
        items_at<char>(file, sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size);
    for (const ElfW(Sym) & symbol : items_at<ElfW(Sym)>(file, table.sh_offset, table.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.size()) continue;
      const std::string_view name(&names[symbol.st_name], names.size() - symbol.st_name);
      for (size_t index = 0; index < prefixes.size(); ++index) {
        CodeRange& range = ranges[index];
        if (symbol.st_size > range.end - range.begin && name.starts_with(prefixes[index])) {
          range = {load_bias + symbol.st_value, load_bias + symbol.st_value + symbol.st_size};
        }
      }
    }
  }
}

}  // namespace

void find_functions(const Module& module, std::span<const std::string_view> prefixes,
                    std::span<CodeRange> ranges) {
  const KeepErrno keep;
  const int file = open(module.path.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  struct stat status {};
  fstat(file, &status);
  const auto size = static_cast<size_t>(status.st_size);
  void* contents = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (contents == MAP_FAILED) return;
  const File bytes(static_cast<const char*>(contents), size);
  // A package can be upgraded under a running job. The build's id is in the file's first pages.
  constexpr size_t kHeadSize = size_t{1} << 20;
  const std::string_view head(bytes.data(), std::min(size, kHeadSize));
  if (head.find(module.build_id) != std::string_view::npos) {
    search(bytes, module.load_bias, prefixes, ranges);
  }
  munmap(contents, size);
}

}  // namespace gpushim::platform
