// The DLLs that the program asks for. When one fails to load, Windows names the file that was asked
// for, though the missing one is usually something that it imports.
#include <cstdio>
#include <cwchar>

#include "shim/common/cuda_libraries.h"
#include "shim/hooks/startup.h"
#include "shim/platform.h"
#include "shim/platform/windows/image.h"
#include "shim/platform/windows/lifetime.h"
#include "shim/probes/libraries.h"
#include "shim/trace/process.h"

namespace gpushim::platform {
namespace {

constexpr DWORD kAsData =
    LOAD_LIBRARY_AS_DATAFILE | LOAD_LIBRARY_AS_DATAFILE_EXCLUSIVE | LOAD_LIBRARY_AS_IMAGE_RESOURCE;
constexpr DWORD kSearchesOwnFolder =
    LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_WITH_ALTERED_SEARCH_PATH;

// Every form of LoadLibrary, narrow or wide, leads here.
constinit decltype(LoadLibraryExW)* real_load = nullptr;

HMODULE load(const wchar_t* name, HANDLE reserved, DWORD flags) {
  return (real_load != nullptr ? real_load : LoadLibraryExW)(name, reserved, flags);
}

// A DLL that is mapped for reading: the loader finds it as usual, but runs and imports nothing.
class MappedLibrary {
 public:
  MappedLibrary(const wchar_t* name, DWORD search)
      : handle_(load(name, nullptr, search | LOAD_LIBRARY_AS_IMAGE_RESOURCE)) {}
  MappedLibrary(const MappedLibrary&) = delete;
  MappedLibrary& operator=(const MappedLibrary&) = delete;
  ~MappedLibrary() {
    if (exists()) FreeLibrary(handle_);
  }

  bool exists() const { return handle_ != nullptr; }
  bool is_readable() const { return is_image() && image().is_64_bit(); }
  bool is_32_bit() const { return is_image() && !image().is_64_bit(); }
  bool is_running() const { return exists() && (bits() & 3) == 0; }
  Image image() const { return Image(reinterpret_cast<void*>(bits() & ~uintptr_t{3})); }

 private:
  bool is_image() const { return exists() && (bits() & 1) == 0; }
  uintptr_t bits() const { return reinterpret_cast<uintptr_t>(handle_); }

  HMODULE handle_;
};

// See format::LoadError.
struct Culprit {
  DWORD error;
  std::array<char, MAX_PATH> file{};
  std::array<char, 512> detail{};
};

// Walks a DLL's imports to the first that is missing.
class Diagnosis {
 public:
  Diagnosis(std::wstring_view asked, DWORD flags, Culprit& culprit)
      : search_(flags & ~kSearchesOwnFolder), error_(culprit.error), culprit_(culprit) {
    if ((flags & kSearchesOwnFolder) != 0) folder_ = {asked.data(), asked.find_last_of(L"\\/") + 1};
  }

  bool blame(const MappedLibrary& library, std::string_view name) {
    if (!library.is_readable() || library.is_running() || ++visited_ > kMaxVisited) return false;
    const Image importer = library.image();
    return importer.any_import([&](const char* needed, const IMAGE_IMPORT_DESCRIPTOR& imports) {
      if (is_interface_name(needed) || is_being_walked(needed)) return false;
      const MappedLibrary found(locate(needed), search_);
      if (!found.exists()) return accuse(ERROR_MOD_NOT_FOUND, needed, name);
      if (found.is_32_bit() && error_ != ERROR_PROC_NOT_FOUND) {
        accuse(ERROR_BAD_EXE_FORMAT, needed, name);
        // The loader passes over one if a later folder has the right kind, so look for worse.
        return error_ == ERROR_BAD_EXE_FORMAT;
      }
      if (const char* symbol =
              found.is_readable() ? lacking(importer, imports, found.image()) : nullptr) {
        return accuse(ERROR_PROC_NOT_FOUND, needed, symbol);
      }
      if (depth_ == walked_.size()) return false;
      walked_[depth_++] = needed;
      const bool is_guilty = blame(found, needed);
      --depth_;
      return is_guilty;
    });
  }

 private:
  static constexpr size_t kMaxVisited = 500;

  // These name parts of Windows, and no file.
  static bool is_interface_name(const char* name) {
    return common::begins_in_any_case(name, "api-") || common::begins_in_any_case(name, "ext-");
  }

  static const char* lacking(Image importer, const IMAGE_IMPORT_DESCRIPTOR& imports,
                             Image exporter) {
    if (imports.OriginalFirstThunk == 0) return nullptr;
    for (const auto* entry = importer.at<uint64_t>(imports.OriginalFirstThunk); *entry != 0;
         ++entry) {
      if (*entry >= importer.size()) continue;
      const char* wanted = importer.at<char>(*entry + sizeof(WORD));
      if (!exporter.has_export(wanted)) return wanted;
    }
    return nullptr;
  }

  bool is_being_walked(const char* name) const {
    return std::any_of(walked_.begin(), walked_.begin() + depth_,
                       [&](const char* outer) { return lstrcmpiA(outer, name) == 0; });
  }

  // What is loaded comes first, and then the folder of the DLL that was asked for.
  const wchar_t* locate(const char* needed) {
    if (folder_.size() + MAX_PATH >= path_.size()) folder_ = {};
    wchar_t* const name = std::ranges::copy(folder_, path_.data()).out;
    to_wide(needed, {name, MAX_PATH});
    const bool is_beside = !folder_.empty() && GetModuleHandleW(name) == nullptr &&
                           GetFileAttributesW(path_.data()) != INVALID_FILE_ATTRIBUTES;
    return is_beside ? path_.data() : name;
  }

  bool accuse(DWORD error, const char* file, std::string_view detail) {
    culprit_.error = error;
    std::snprintf(culprit_.file.data(), culprit_.file.size(), "%s", file);
    std::snprintf(culprit_.detail.data(), culprit_.detail.size(), "%.*s",
                  static_cast<int>(detail.size()), detail.data());
    return true;
  }

  DWORD search_;
  DWORD error_;
  Culprit& culprit_;
  std::wstring_view folder_;
  WidePath path_{};
  std::array<const char*, 16> walked_{};
  size_t depth_ = 0;
  size_t visited_ = 0;
};

[[gnu::noinline]] void note_failure(const wchar_t* asked, std::string_view name, DWORD flags,
                                    DWORD error) {
  Culprit culprit{error};
  const bool may_lie_deeper = error == ERROR_MOD_NOT_FOUND || error == ERROR_PROC_NOT_FOUND ||
                              error == ERROR_BAD_EXE_FORMAT;
  const std::string_view file = common::file_name_of(name);
  if (may_lie_deeper) {
    Diagnosis(asked, flags, culprit).blame({asked, flags & ~kSearchesOwnFolder}, file);
  }
  const std::string_view at_fault = culprit.file[0] != '\0' ? culprit.file.data() : name;
  const std::string_view detail = culprit.detail.data();
  // From 8.4, cuDNN 8 loads zlib by itself.
  const bool is_cudnns =
      trace::process() != nullptr && common::begins_in_any_case(file, "zlibwapi.");
  if (is_cudnns || probes::concerns_cuda(name, at_fault) || probes::concerns_cuda(name, detail) ||
      common::family_of_symbol(detail) != nullptr) {
    probes::note_load_failure(name, at_fault, static_cast<format::LoadError>(culprit.error),
                              detail);
  }
}

HMODULE load_and_record(const wchar_t* asked, HANDLE reserved, DWORD flags) {
  if (asked == nullptr || (flags & kAsData) != 0) return load(asked, reserved, flags);
  // LoadLibraryA may pass the thread's one buffer for narrow calls, which the next such call
  // reuses.
  std::array<wchar_t, MAX_PATH + 1> own_copy;
  if (std::wcslen(asked) < own_copy.size()) asked = std::wcscpy(own_copy.data(), asked);
  std::array<char, 1024> buffer;
  std::string_view name;
  {
    const KeepLastError keep;
    name = to_trace_path(asked, buffer);
    // Windows supplies the extension.
    if (common::file_name_of(name).find('.') == name.npos && name.size() + 5 < buffer.size()) {
      name = {buffer.data(), std::strlen(std::strcat(buffer.data(), ".dll"))};
    }
    probes::note_load_attempt(name);
  }
  HMODULE library = load(asked, reserved, flags);
  const KeepLastError keep;
  if (library == nullptr) {
    note_failure(asked, name, flags, GetLastError());
  } else {
    probes::list_libraries();
  }
  return library;
}

}  // namespace

void hook_library_loads() { hook_system_function("LoadLibraryExW", real_load, load_and_record); }

// LoadLibraryExW, for a program that has loaded the shim itself, and so has nothing patched.
extern "C" HMODULE gpushim_LoadLibraryExW(const wchar_t* name, HANDLE reserved, DWORD flags) {
  const bool is_recorded = !was_injected() && load_shim();
  return (is_recorded ? load_and_record : LoadLibraryExW)(name, reserved, flags);
}

}  // namespace gpushim::platform
