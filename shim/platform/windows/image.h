// A program or DLL as it lies in memory. Reading one takes no lock, so the loader's own callbacks
// can.
#pragma once

#include <cstring>
#include <utility>

#include "shim/platform/windows/win32.h"

namespace gpushim::platform {

class Image {
 public:
  explicit Image(void* base) : base_(static_cast<char*>(base)) {}

  char* base() const { return base_; }
  size_t size() const { return headers().OptionalHeader.SizeOfImage; }
  bool is_64_bit() const { return headers().OptionalHeader.Magic == IMAGE_NT_OPTIONAL_HDR64_MAGIC; }
  bool holds(const void* address) const { return address >= base_ && address < base_ + size(); }

  template <typename T>
  T* at(size_t offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }

  // Empty if it has none.
  std::span<char> directory(int which) const {
    const IMAGE_DATA_DIRECTORY& entry = headers().OptionalHeader.DataDirectory[which];
    const bool is_inside = size_t{entry.VirtualAddress} + entry.Size <= size();
    return {at<char>(entry.VirtualAddress),
            entry.VirtualAddress != 0 && is_inside ? entry.Size : 0};
  }

  // Calls `visit(name, address)` until it returns true. The address is null for a name that is
  // forwarded to another DLL.
  template <typename Visit>
  bool any_export(Visit visit) const {
    const std::span<char> table = directory(IMAGE_DIRECTORY_ENTRY_EXPORT);
    if (table.empty()) return false;
    const auto& exports = *reinterpret_cast<const IMAGE_EXPORT_DIRECTORY*>(table.data());
    for (DWORD index = 0; index < exports.NumberOfNames; ++index) {
      const WORD ordinal = at<WORD>(exports.AddressOfNameOrdinals)[index];
      char* const address = at<char>(at<DWORD>(exports.AddressOfFunctions)[ordinal]);
      const bool is_forwarded = address >= table.data() && address < table.data() + table.size();
      const char* name = at<char>(at<DWORD>(exports.AddressOfNames)[index]);
      if (visit(name, is_forwarded ? nullptr : static_cast<void*>(address))) return true;
    }
    return false;
  }

  void* find_export(const char* wanted) const {
    void* found = nullptr;
    any_export([&](const char* name, void* address) {
      if (std::strcmp(name, wanted) == 0) found = address;
      return found != nullptr;
    });
    return found;
  }

  // The names are sorted, and a framework's DLLs import tens of thousands.
  bool has_export(const char* wanted) const {
    const std::span<char> table = directory(IMAGE_DIRECTORY_ENTRY_EXPORT);
    if (table.empty()) return false;
    const auto& exports = *reinterpret_cast<const IMAGE_EXPORT_DIRECTORY*>(table.data());
    return std::ranges::binary_search(
        std::span(at<DWORD>(exports.AddressOfNames), exports.NumberOfNames),
        std::string_view(wanted), {}, [&](DWORD name) { return std::string_view(at<char>(name)); });
  }

  // Null unless it has exactly one: Microsoft's linker merges functions that have the same code.
  const char* name_of_export(const void* wanted) const {
    const char* found = nullptr;
    const bool has_several = any_export([&](const char* name, const void* address) {
      return address == wanted && std::exchange(found, name) != nullptr;
    });
    return has_several || wanted == nullptr ? nullptr : found;
  }

  // Calls `visit(name of the DLL, its descriptor)` until it returns true.
  template <typename Visit>
  bool any_import(Visit visit) const {
    const std::span<char> table = directory(IMAGE_DIRECTORY_ENTRY_IMPORT);
    for (const IMAGE_IMPORT_DESCRIPTOR& entry :
         std::span(reinterpret_cast<IMAGE_IMPORT_DESCRIPTOR*>(table.data()),
                   table.size() / sizeof(IMAGE_IMPORT_DESCRIPTOR))) {
      if (entry.Name == 0 || entry.Name >= size()) break;
      if (visit(at<const char>(entry.Name), entry)) return true;
    }
    return false;
  }

 private:
  const IMAGE_NT_HEADERS64& headers() const {
    return *at<IMAGE_NT_HEADERS64>(at<IMAGE_DOS_HEADER>(0)->e_lfanew);
  }

  char* base_;
};

}  // namespace gpushim::platform
