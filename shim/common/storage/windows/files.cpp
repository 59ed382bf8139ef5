#include <windows.h>

#include <cwchar>
#include <utility>

#include "shim/common/storage/files.h"

namespace gpushim::common {
namespace {

using WidePath = std::array<wchar_t, std::tuple_size_v<Path> + 2>;

WidePath widen(const Path& path) {
  WidePath wide{};
  MultiByteToWideChar(CP_UTF8, 0, path.data(), -1, wide.data(), wide.size() - 2);
  return wide;
}

HANDLE as_handle(intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

OVERLAPPED place_at(uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  return place;
}

}  // namespace

void list_folder(const Path& folder, Listing& listing, bool (*visit)(void*, const char*),
                 void* closure) {
  WidePath pattern = widen(folder);
  WIN32_FIND_DATAW entry;
  HANDLE search = FindFirstFileW(std::wcscat(pattern.data(), L"/*"), &entry);
  if (search == INVALID_HANDLE_VALUE) return;
  char* const name = listing.bytes.data();
  do {
    WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name, sizeof listing, nullptr, nullptr);
  } while ((name[0] == '.' || visit(closure, name)) && FindNextFileW(search, &entry) != 0);
  FindClose(search);
}

FileFacts facts_of(const Path& path) {
  constexpr uint64_t kTicksBefore1970 = 116'444'736'000'000'000;
  WIN32_FILE_ATTRIBUTE_DATA facts{};
  if (GetFileAttributesExW(widen(path).data(), GetFileExInfoStandard, &facts) == 0 ||
      (facts.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) != 0) {
    return {};
  }
  const FILETIME& time = facts.ftLastWriteTime;
  return {uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow,
          ((uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime) - kTicksBefore1970) * 100};
}

bool is_real_folder(const Path& path) {
  const DWORD kind = GetFileAttributesW(widen(path).data());
  return (kind & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) ==
         FILE_ATTRIBUTE_DIRECTORY;
}

bool remove_file(const Path& path) { return DeleteFileW(widen(path).data()) != 0; }

void remove_empty_folder(const Path& path) { RemoveDirectoryW(widen(path).data()); }

// Every host sees that a file is open.
bool shares_locks_with(std::string_view /*file_name*/, std::string_view /*boot_id*/) {
  return true;
}

// Opening one to read fails while a process has it open to write.
OpenFile::OpenFile(const Path& path, Mode mode)
    : handle_(reinterpret_cast<intptr_t>(CreateFileW(
          widen(path).data(), mode == Mode::kRead ? GENERIC_READ : GENERIC_WRITE, FILE_SHARE_READ,
          nullptr, mode == Mode::kRead ? OPEN_EXISTING : CREATE_NEW, 0, nullptr))) {}

bool OpenFile::read(uint64_t offset, void* bytes, size_t size) const {
  OVERLAPPED place = place_at(offset);
  DWORD count = 0;
  return handle_ != -1 && ReadFile(as_handle(handle_), bytes, size, &count, &place) != 0 &&
         count == size;
}

bool OpenFile::write(uint64_t offset, const void* bytes, size_t size) const {
  OVERLAPPED place = place_at(offset);
  DWORD count = 0;
  return handle_ != -1 && WriteFile(as_handle(handle_), bytes, size, &count, &place) != 0 &&
         count == size;
}

bool OpenFile::has_no_writer() const { return handle_ != -1; }

bool OpenFile::finish_as(const OpenFile& other) const {
  FILETIME written{};
  return GetFileTime(as_handle(other.handle_), nullptr, nullptr, &written) != 0 &&
         SetFileTime(as_handle(handle_), nullptr, nullptr, &written) != 0 &&
         FlushFileBuffers(as_handle(handle_)) != 0;
}

void OpenFile::close() {
  if (handle_ != -1) CloseHandle(as_handle(std::exchange(handle_, -1)));
}

bool replace_file(const Path& from, const Path& to) {
  return MoveFileExW(widen(from).data(), widen(to).data(), MOVEFILE_REPLACE_EXISTING) != 0;
}

// A folder cannot be locked, so one mutex stands for them all. A thread may take it twice.
FolderLock::FolderLock(const char* /*folder*/, unsigned patience_ms) {
  HANDLE mutex = CreateMutexW(nullptr, FALSE, L"Local\\gpushim-folders");
  if (mutex == nullptr) return;
  const DWORD outcome = WaitForSingleObject(mutex, patience_ms);
  if (outcome == WAIT_OBJECT_0 || outcome == WAIT_ABANDONED) {
    handle_ = reinterpret_cast<intptr_t>(mutex);
  } else {
    CloseHandle(mutex);
  }
}

FolderLock::~FolderLock() {
  if (!is_held()) return;
  ReleaseMutex(as_handle(handle_));
  CloseHandle(as_handle(handle_));
}

}  // namespace gpushim::common
