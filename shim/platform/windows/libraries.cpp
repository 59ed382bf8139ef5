#include "shim/platform/windows/libraries.h"

#include <cstdio>

#include "shim/base/arena.h"
#include "shim/base/atomic.h"
#include "shim/common/cuda_libraries.h"
#include "shim/probes/system.h"

namespace gpushim::platform {
namespace {

struct Entry {
  void* base;
  LoadedLibrary description;
};

constinit std::array<Entry*, 128> entries{};
constinit uint64_t entry_count = 0;

std::span<Entry* const> known() { return {entries.data(), load_acquire(entry_count)}; }

// Some of NVIDIA's files are all numbered 6.14.11.x, and have their release only in their
// description, as in "NVIDIA CUDA Runtime, Version 12.1.105".
void read_version(Image library, std::span<char> version) {
  constexpr size_t kMaxSearched = 64 << 10;
  constexpr DWORD kPlaceholder = 6 << 16 | 14;
  constexpr std::wstring_view kMark = L"VS_VERSION_INFO";
  constexpr std::wstring_view kLabel = L", Version ";
  const std::span<char> resources = library.directory(IMAGE_DIRECTORY_ENTRY_RESOURCE);
  std::wstring_view rest(reinterpret_cast<const wchar_t*>(resources.data()),
                         std::min(resources.size(), kMaxSearched) / sizeof(wchar_t));
  // The fixed part follows the mark, its terminator and one unit of padding.
  const size_t mark = rest.find(kMark);
  VS_FIXEDFILEINFO fixed{};
  if (mark == rest.npos || mark + kMark.size() + 2 + sizeof fixed / 2 > rest.size()) return;
  rest.remove_prefix(mark + kMark.size() + 2);
  std::memcpy(&fixed, rest.data(), sizeof fixed);
  if (fixed.dwSignature != VS_FFI_SIGNATURE) return;
  if (fixed.dwFileVersionMS != kPlaceholder) {
    std::snprintf(version.data(), version.size(), "%u.%u.%u.%u", HIWORD(fixed.dwFileVersionMS),
                  LOWORD(fixed.dwFileVersionMS), HIWORD(fixed.dwFileVersionLS),
                  LOWORD(fixed.dwFileVersionLS));
  } else if (const size_t label = rest.find(kLabel); label != rest.npos) {
    rest.remove_prefix(label + kLabel.size());
    to_utf8({rest.data(), std::min(rest.find_first_not_of(L"0123456789."), rest.size())}, version);
  }
}

}  // namespace

void add_library(Image library, std::string_view path) {
  if (common::library_family(path) == nullptr || entry_count == entries.size()) return;
  const auto is_same = [&](const Entry* each) { return path == each->description.path.data(); };
  if (const auto same = std::ranges::find_if(known(), is_same); same != known().end()) {
    store_release((*same)->base, library.base());
    return;
  }
  auto* entry = make_zeroed_forever<Entry>();
  if (entry == nullptr) return;
  entry->base = library.base();
  std::ranges::copy(path, entry->description.path.begin());
  entry->description.real_path = entry->description.path;
  read_version(library, entry->description.version);
  entries[entry_count] = entry;
  store_release(entry_count, entry_count + 1);
}

void remove_library(Image library) {
  for (Entry* entry : known()) compare_exchange(entry->base, library.base(), nullptr);
}

uint64_t library_load_count() { return load_acquire(entry_count); }

bool find_cuda_library(size_t& position, LoadedLibrary& library) {
  while (position < known().size()) {
    const Entry& entry = *known()[position++];
    if (load_acquire(entry.base) == nullptr) continue;
    library = entry.description;
    return true;
  }
  return false;
}

void describe_cuda_library(LoadedLibrary& /*library*/) {}

}  // namespace gpushim::platform
