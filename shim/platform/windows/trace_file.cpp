#include <cstdio>

#include "shim/base/hash.h"
#include "shim/format/windows.h"
#include "shim/platform.h"
#include "shim/platform/windows/win32.h"
#include "shim/trace/trace_storage.h"

namespace gpushim::platform {
namespace {

// The handle stays open, since it holds the lock.
constinit HANDLE file = nullptr;
constinit void* mapping = nullptr;

// Makes the folders above it too.
HANDLE create_file(wchar_t* path) {
  for (wchar_t* letter = path; *letter != L'\0'; ++letter) {
    if (*letter != L'/') continue;
    *letter = L'\0';
    CreateDirectoryW(path, nullptr);
    *letter = L'\\';
  }
  return CreateFileW(path, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                     nullptr, CREATE_NEW, FILE_ATTRIBUTE_NOT_CONTENT_INDEXED, nullptr);
}

// Making the section reserves the file's space, and nothing can shorten a file that is mapped.
void* lock_and_map(uint64_t size) {
  OVERLAPPED place{};
  place.OffsetHigh = format::kWindowsLockOffset >> 32;
  LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &place);
  HANDLE section = CreateFileMappingW(file, nullptr, PAGE_READWRITE, size >> 32,
                                      static_cast<DWORD>(size), nullptr);
  if (section == nullptr) return nullptr;
  void* view = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, size);
  const KeepLastError keep;
  CloseHandle(section);
  return view;
}

}  // namespace

common::Thinning make_room(common::Tidier& tidier, const char* run, uint64_t incoming_bytes) {
  const KeepLastError keep;
  return tidier.make_room(run, incoming_bytes);
}

void* map_new_trace(const char* folder, size_t size, const char*& problem) {
  static constinit common::Path path{};
  const KeepLastError keep;
  std::array<char, MAX_COMPUTERNAME_LENGTH * 4 + 1> host{};
  WidePath wide{};
  DWORD length = wide.size();
  GetComputerNameW(wide.data(), &length);
  to_utf8(wide.data(), host);
  std::snprintf(path.data(), path.size(), "%s/%s-%u-%08x%s", folder, host.data(), process_id(),
                static_cast<uint32_t>(mix(unix_nanoseconds(), 0)), format::kExtension);

  file = create_file(to_wide(path.data(), wide));
  if (file != INVALID_HANDLE_VALUE) mapping = lock_and_map(size);
  if (mapping != nullptr) return mapping;
  problem = describe_error(GetLastError(), path);
  if (file != INVALID_HANDLE_VALUE) {
    CloseHandle(file);
    DeleteFileW(wide.data());
  }
  return nullptr;
}

// The file has had its own name from the start.
void reveal_trace(const char* /*run_folder*/) {}

// Nothing can shorten a file that is mapped.
void prepare_to_write_trace() {}

void flush_trace() {
  const KeepLastError keep;
  if (mapping != nullptr && FlushViewOfFile(mapping, 0) != 0) FlushFileBuffers(file);
}

}  // namespace gpushim::platform
