#include "tools/platform/file.h"

#include <algorithm>
#include <stdexcept>

#include "shim/format/windows.h"
#include "tools/platform/windows/win32.h"

namespace gpushim::os {
namespace {

HANDLE as_handle(intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

OVERLAPPED place_at(uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = offset >> 32;
  return place;
}

}  // namespace

File::File(const std::string& path, Access access) {
  // Paths come from traces, and opening a device or a pipe can have effects.
  std::wstring whole(UNICODE_STRING_MAX_CHARS, L'\0');
  whole.resize(GetFullPathNameW(to_wide(path).c_str(), whole.size(), whole.data(), nullptr));
  const DWORD kind =
      whole.starts_with(LR"(\\.\)") ? FILE_ATTRIBUTE_DEVICE : GetFileAttributesW(whole.c_str());
  if (kind == INVALID_FILE_ATTRIBUTES) throw std::runtime_error(error_text());
  if ((kind & (FILE_ATTRIBUTE_DEVICE | FILE_ATTRIBUTE_DIRECTORY)) != 0) {
    throw std::runtime_error("it is not a regular file");
  }
  HANDLE file = CreateFileW(
      whole.c_str(), GENERIC_READ | (access == Access::kRead ? 0 : GENERIC_WRITE),
      FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, OPEN_EXISTING, 0, nullptr);
  if (file == INVALID_HANDLE_VALUE) throw std::runtime_error(error_text());
  handle_ = reinterpret_cast<intptr_t>(file);
  LARGE_INTEGER size{};
  FILE_BASIC_INFO times{};
  GetFileSizeEx(file, &size);
  GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times);
  status_ = {
      static_cast<uint64_t>(size.QuadPart), to_unix_nanoseconds(times.LastWriteTime.QuadPart),
      to_unix_nanoseconds(std::max(times.ChangeTime.QuadPart, times.LastWriteTime.QuadPart))};
}

File::~File() { CloseHandle(as_handle(handle_)); }

size_t File::read(uint64_t offset, void* bytes, size_t size) const {
  constexpr size_t kLargestRead = 1 << 30;
  size_t done = 0;
  while (done < size) {
    OVERLAPPED place = place_at(offset + done);
    DWORD count = 0;
    if (ReadFile(as_handle(handle_), static_cast<char*>(bytes) + done,
                 std::min(size - done, kLargestRead), &count, &place) == 0 &&
        GetLastError() != ERROR_HANDLE_EOF) {
      throw std::runtime_error(error_text());
    }
    if (count == 0) break;
    done += count;
  }
  return done;
}

void File::write(uint64_t offset, const void* bytes, size_t size) const {
  OVERLAPPED place = place_at(offset);
  DWORD count = 0;
  if (WriteFile(as_handle(handle_), bytes, size, &count, &place) == 0) {
    throw std::runtime_error(error_text());
  }
}

bool File::is_locked_by_writer() const {
  OVERLAPPED place = place_at(format::kWindowsLockOffset);
  if (LockFileEx(as_handle(handle_), LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place) == 0) {
    return GetLastError() == ERROR_LOCK_VIOLATION;
  }
  UnlockFileEx(as_handle(handle_), 0, 1, 0, &place);
  return false;
}

// Like a trace, it takes its folder's permissions.
void make_private_file(const std::string& /*path*/) {}

}  // namespace gpushim::os
