// The headers in this folder are all that the reader needs of the operating system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gpushim::os {

struct FileStatus {
  uint64_t size;
  uint64_t modified_unix_ns;
  // Also moves when an older file is put in this one's place.
  uint64_t changed_unix_ns;
};

// A regular file. It is read, not mapped, so that one which shrinks cannot crash the reader.
class File {
 public:
  enum class Access { kRead, kUpdate };

  // Throws std::runtime_error with the reason. Never waits, even if the path is a pipe.
  explicit File(const std::string& path, Access access = Access::kRead);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const FileStatus& status() const { return status_; }
  // Returns how many bytes there were.
  size_t read(uint64_t offset, void* bytes, size_t size) const;
  void write(uint64_t offset, const void* bytes, size_t size) const;
  bool is_locked_by_writer() const;
  intptr_t handle() const { return handle_; }

 private:
  intptr_t handle_;
  FileStatus status_{};
};

// Makes the path a file that only its owner can read, as a trace is. It leaves a device alone.
// Whoever opens the path next meets any error.
void make_private_file(const std::string& path);

}  // namespace gpushim::os
