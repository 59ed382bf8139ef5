// A trace on disk, as far as tidying needs to read it.
#pragma once

#include "shim/common/storage/files.h"
#include "shim/format/process.h"

namespace gpushim::common {

// Too large for the stack of the thread that happens to make a job's first call.
struct TraceScratch {
  format::FileHeader header;
  format::FileHeader compacted;
  format::ProcessRecord process;
  Path temporary;
  std::array<char, 65536> bytes;
};

class StoredTrace {
 public:
  StoredTrace(const Path& path, TraceScratch& scratch);

  // False for anything but a trace of this user's, in a format that this release reads.
  bool is_valid() const { return is_valid_; }
  // Only if it is sure that nothing will write to it again.
  bool is_finished() const { return is_finished_; }

  const format::ProcessRecord& process() const { return scratch_.process; }
  uint32_t count_of(format::Section section) const { return header_of(section).count; }

  // The same for repeats of one failure: the command, but for its numbers; the ending; the calls
  // that failed; and where the exception or the crash was.
  uint64_t signature() const;

  // Rewrites a finished trace without the room that it never used. Hold the folder's lock.
  void compact();
  bool remove();

 private:
  const format::SectionHeader& header_of(format::Section section) const {
    return scratch_.header.sections[static_cast<size_t>(section)];
  }
  // All zero if there is no such record.
  template <typename Record>
  Record record(format::Id id) const;
  template <typename Typed>
  Typed cell(format::Id ref) const;
  // Valid until the next call.
  std::string_view text(format::Text which) const;
  bool copy_sections(const OpenFile& to) const;

  const Path& path_;
  TraceScratch& scratch_;
  FileFacts facts_;
  OpenFile file_;
  bool is_valid_ = false;
  bool is_finished_ = false;
};

uint64_t seconds_since(uint64_t unix_ns);

}  // namespace gpushim::common
