#include "tools/platform/post_mortem.h"

#include <filesystem>
#include <set>

#include "tools/platform/windows/win32.h"

// After windows.h, which it needs.
#include <dbghelp.h>

namespace gpushim::os {
namespace {

namespace fs = std::filesystem;

// Empty if it is not found.
fs::path search(const wchar_t* folders, const std::string& name, const wchar_t* extension) {
  std::wstring path(UNICODE_STRING_MAX_CHARS, L'\0');
  path.resize(
      SearchPathW(folders, to_wide(name).c_str(), extension, path.size(), path.data(), nullptr));
  return path;
}

std::vector<std::string> imports_of(const fs::path& file) {
  HMODULE module = LoadLibraryExW(file.c_str(), nullptr, LOAD_LIBRARY_AS_IMAGE_RESOURCE);
  if (module == nullptr) return {};
  // The low bits of the handle tell how it was mapped.
  char* const base = reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(module) & ~uintptr_t{3});
  ULONG size = 0;
  std::vector<std::string> names;
  for (const auto* entry = static_cast<IMAGE_IMPORT_DESCRIPTOR*>(
           ImageDirectoryEntryToData(base, TRUE, IMAGE_DIRECTORY_ENTRY_IMPORT, &size));
       entry != nullptr && entry->Name != 0; ++entry) {
    names.emplace_back(base + entry->Name);
  }
  FreeLibrary(module);
  return names;
}

}  // namespace

std::vector<MissingLibrary> loader_complaints(const std::string& program,
                                              const ChildEnding& ending) {
  constexpr uint32_t kDllNotFound = 0xC0000135;
  if (static_cast<uint32_t>(ending.code) != kDllNotFound) return {};
  std::vector<fs::path> waiting = {search(nullptr, program, L".exe")};
  const fs::path own_folder = waiting[0].parent_path();
  std::set<std::string> seen;
  std::vector<MissingLibrary> complaints;
  while (!waiting.empty()) {
    const fs::path importer = waiting.back();
    waiting.pop_back();
    for (const std::string& name : imports_of(importer)) {
      // Parts of Windows, some of which have no file.
      const bool is_system = name.starts_with("api-") || name.starts_with("ext-") ||
                             GetModuleHandleA(name.c_str()) != nullptr;
      if (is_system || !seen.insert(name).second) continue;
      fs::path found = search(own_folder.c_str(), name, nullptr);
      if (found.empty()) found = search(nullptr, name, nullptr);
      if (!found.empty()) {
        waiting.push_back(found);
        continue;
      }
      complaints.push_back({name, importer.filename().string()});
    }
  }
  return complaints;
}

// Windows refuses an allocation, and kills nobody.
uint64_t memory_kill_count() { return 0; }

}  // namespace gpushim::os
