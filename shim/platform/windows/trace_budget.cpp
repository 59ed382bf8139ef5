// The default folder, as shim/trace/pruner.h needs it.
#include <cwchar>
#include <utility>

#include "shim/platform.h"
#include "shim/platform/windows/win32.h"
#include "shim/trace/pruner.h"
#include "shim/trace/trace_storage.h"

namespace gpushim::platform {
namespace {

WidePath joined(const wchar_t* folder, const wchar_t* name) {
  WidePath path{};
  if (std::wcslen(folder) + 1 + std::wcslen(name) < path.size()) {
    std::wcscat(std::wcscat(std::wcscat(path.data(), folder), L"/"), name);
  }
  return path;
}

// Stops at the first that `visit` refuses. Links are left out.
template <typename Visit>
bool all_entries(const wchar_t* folder, const wchar_t* pattern, Visit visit) {
  WIN32_FIND_DATAW entry;
  HANDLE search = FindFirstFileW(joined(folder, pattern).data(), &entry);
  if (search == INVALID_HANDLE_VALUE) return true;
  bool is_accepted = true;
  do {
    const bool is_link = (entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
    if (entry.cFileName[0] != L'.' && !is_link) is_accepted = visit(entry);
  } while (is_accepted && FindNextFileW(search, &entry) != 0);
  FindClose(search);
  return is_accepted;
}

class TraceFile {
 public:
  TraceFile(const wchar_t* folder, const WIN32_FIND_DATAW& entry)
      : path_(joined(folder, entry.cFileName)), entry_(entry) {}
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile() { close(); }

  // Every host sees that a file is open, so all can be treated alike.
  static bool is_from_this_host() { return true; }

  std::pair<uint64_t, uint64_t> size_and_time() const {
    return {uint64_t{entry_.nFileSizeHigh} << 32 | entry_.nFileSizeLow,
            as_number(entry_.ftLastWriteTime)};
  }

  bool read(uint64_t offset, void* bytes, size_t size) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset);
    DWORD count = 0;
    return is_writer_gone() && ReadFile(file_, bytes, size, &count, &place) != 0 && count == size;
  }

  // Opening it fails while a process has it open to write.
  bool is_writer_gone() {
    if (file_ == INVALID_HANDLE_VALUE) {
      file_ = CreateFileW(path_.data(), GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0,
                          nullptr);
    }
    return file_ != INVALID_HANDLE_VALUE;
  }

  bool remove() {
    close();
    return DeleteFileW(path_.data()) != 0;
  }

 private:
  void close() {
    if (file_ != INVALID_HANDLE_VALUE) CloseHandle(std::exchange(file_, INVALID_HANDLE_VALUE));
  }

  WidePath path_;
  const WIN32_FIND_DATAW& entry_;
  HANDLE file_ = INVALID_HANDLE_VALUE;
};

struct Folder {
  using Letter = wchar_t;
  using File = TraceFile;
  static constexpr size_t kLongestName = MAX_PATH;

  template <typename Visit>
  bool all_runs(Visit visit) const {
    return all_entries(root.data(), L"*", [&](const auto& run) { return visit(run.cFileName); });
  }

  template <typename Visit>
  bool all_traces(const wchar_t* run, Visit visit) const {
    const WidePath folder = joined(root.data(), run);
    return all_entries(folder.data(), L"*.gpushim", [&](const auto& entry) {
      File file(folder.data(), entry);
      return visit(file);
    });
  }

  void remove_run(const wchar_t* run) const { RemoveDirectoryW(joined(root.data(), run).data()); }

  WidePath root;
};

}  // namespace

bool prune_default_folder(const char* run_folder, uint64_t incoming_bytes) {
  using Pruner = trace::Pruner<Folder>;
  const KeepLastError keep;
  auto* pruner = static_cast<Pruner*>(reserve_pages(sizeof(Pruner)));
  if (pruner == nullptr) return false;
  wchar_t* const last_slash = std::wcsrchr(to_wide(run_folder, pruner->folder().root), L'/');
  if (last_slash != nullptr) *last_slash = L'\0';
  const bool has_thinned_run =
      last_slash != nullptr && pruner->make_room(last_slash + 1, incoming_bytes);
  release_pages(pruner, sizeof(Pruner));
  return has_thinned_run;
}

}  // namespace gpushim::platform
