// What tidying needs of a file system. Nothing here allocates, follows a link or waits for long.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shim/common/run_folder.h"

namespace gpushim::common {

// The caller's scratch space for one listing at a time.
struct alignas(8) Listing {
  std::array<char, 16384> bytes;
};

// Gives each name that does not begin with a dot, until `visit` returns false.
void list_folder(const Path& folder, Listing& listing, bool (*visit)(void*, const char*),
                 void* closure);

template <typename Visit>
void list_folder(const Path& folder, Listing& listing, Visit visit) {
  const auto call = [](void* closure, const char* name) -> bool {
    return (*static_cast<Visit*>(closure))(name);
  };
  list_folder(folder, listing, call, &visit);
}

struct FileFacts {
  // Zero unless it is a regular file of this user's.
  uint64_t bytes;
  uint64_t modified_unix_ns;
};
FileFacts facts_of(const Path& path);

bool is_real_folder(const Path& path);
bool remove_file(const Path& path);
void remove_empty_folder(const Path& path);

// Whether a writer's lock on the trace, named so and begun in that boot, would be seen here.
bool shares_locks_with(std::string_view file_name, std::string_view boot_id);

class OpenFile {
 public:
  enum class Mode { kRead, kCreate };

  OpenFile(const Path& path, Mode mode);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(); }

  // Each is false unless every byte was moved.
  bool read(uint64_t offset, void* bytes, size_t size) const;
  bool write(uint64_t offset, const void* bytes, size_t size) const;

  // False also where that cannot be told.
  bool has_no_writer() const;
  // Gives it the other's time and permissions, and puts it on the disk.
  bool finish_as(const OpenFile& other) const;
  // On NFS an open file is only renamed when it is removed, and Windows cannot replace one.
  void close();

 private:
  intptr_t handle_ = -1;
};

bool replace_file(const Path& from, const Path& to);

// Held to rewrite a folder's files, or to add to a finished trace, since the addition could
// otherwise go to a file that has just been replaced.
class FolderLock {
 public:
  FolderLock(const char* folder, unsigned patience_ms);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  bool is_held() const { return handle_ != -1; }

 private:
  intptr_t handle_ = -1;
};

}  // namespace gpushim::common
