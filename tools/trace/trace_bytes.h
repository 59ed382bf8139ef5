// What the loader reads a trace from: its file, or a bundle's copy of it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "tools/base/lookups.h"
#include "tools/platform/file.h"

namespace gpushim {

class TraceBytes {
 public:
  // All throw std::runtime_error with the reason.
  explicit TraceBytes(const std::string& path, os::File::Access access = os::File::Access::kRead);
  // From what packed() gave.
  explicit TraceBytes(const Strings& packed);

  uint64_t size() const { return size_; }
  bool is_locked_by_writer();
  // Returns how many bytes there were.
  size_t read(uint64_t offset, void* bytes, size_t size);
  void write(uint64_t offset, const void* bytes, size_t size) const;

  // From now on, keeps what is read. A live trace is whole only if it is read in the loader's
  // order, so it cannot be copied as a file.
  void keep_copy() { is_copying_ = true; }
  // Changes that copy, if one is being kept.
  void amend_copy(uint64_t offset, const void* bytes, size_t size);
  Strings packed() const;

 private:
  std::optional<os::File> file_;
  uint64_t size_ = 0;
  // Most of a trace is zeros, so a copy is its other pages, by number.
  std::map<uint32_t, std::string> pages_;
  bool is_copying_ = false;
  bool is_live_ = false;
};

}  // namespace gpushim
