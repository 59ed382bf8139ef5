#include "shim/common/storage/stored_trace.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <span>
#include <utility>

#include "shim/common/cuda_libraries.h"
#include "shim/format/errors.h"
#include "shim/format/heap.h"

namespace gpushim::common {
namespace {

using format::Section;

// Hosts may not share their locks. So another host's trace is finished only once it has lain
// untouched: briefly if it has an ending, since the last calls follow that, and otherwise for long.
constexpr uint64_t kSecondsAfterEnding = 3600;
constexpr uint64_t kSecondsWithoutEnding = uint64_t{14} * 86400;

constexpr uint64_t kLeastSaving = 64 << 10;

uint64_t bytes_used(const format::SectionHeader& section) {
  return uint64_t{section.count} * section.record_size;
}

}  // namespace

uint64_t seconds_since(uint64_t unix_ns) {
  using namespace std::chrono;
  const uint64_t now = duration_cast<nanoseconds>(system_clock::now().time_since_epoch()).count();
  return (now - std::min(now, unix_ns)) / 1'000'000'000;
}

StoredTrace::StoredTrace(const Path& path, TraceScratch& scratch)
    : path_(path), scratch_(scratch), facts_(facts_of(path)), file_(path, OpenFile::Mode::kRead) {
  format::FileHeader& header = scratch.header;
  if (facts_.bytes == 0 || !file_.read(0, &header, sizeof header) ||
      header.magic != format::kMagic) {
    return;
  }
  // After the magic, so as not to take the lock from a writer that is starting. The header is then
  // read again, since the writer may have gone in between.
  const bool has_no_writer = file_.has_no_writer();
  if (!file_.read(0, &header, sizeof header) || header.version - 1 >= format::kVersion ||
      header.section_count > format::kMaxSections) {
    return;
  }
  scratch.process = record<format::ProcessRecord>(1);
  is_valid_ = process().pid != 0;
  const bool has_ending = process().ending != format::Ending::kUnrecorded;
  is_finished_ = is_valid_ && has_no_writer &&
                 (shares_locks_with(file_name_of(path.data()), text(process().boot_id)) ||
                  seconds_since(facts_.modified_unix_ns) >
                      (has_ending ? kSecondsAfterEnding : kSecondsWithoutEnding));
}

template <typename Record>
Record StoredTrace::record(format::Id id) const {
  const format::SectionHeader& section = header_of(Record::kSection);
  Record found{};
  const bool is_read = id - 1 < section.count &&
                       file_.read(section.offset + uint64_t{id - 1} * section.record_size, &found,
                                  std::min<size_t>(section.record_size, sizeof found));
  return is_read ? found : Record{};
}

template <typename Typed>
Typed StoredTrace::cell(format::Id ref) const {
  const format::RefLayout layout(header_of(Section::kHeap).capacity);
  return std::bit_cast<Typed>(record<format::Cell>(layout.index_of(ref) + 1));
}

std::string_view StoredTrace::text(format::Text which) const {
  const size_t size = std::min<size_t>(which.size, scratch_.bytes.size());
  char* const bytes = scratch_.bytes.data();
  return {bytes,
          file_.read(header_of(Section::kText).offset + which.offset, bytes, size) ? size : 0};
}

uint64_t StoredTrace::signature() const {
  constexpr uint32_t kMaxRecordsRead = 1024;
  uint64_t hash = 0;
  const auto add = [&](uint64_t value) { hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 1; };
  const auto add_letters = [&](std::string_view letters) {
    for (const char letter : letters) {
      if (letter < '0' || letter > '9') add(static_cast<unsigned char>(letter));
    }
  };
  const auto add_place = [&](format::Stacks stacks) {
    const auto frame = cell<format::PythonFrameCell>(stacks.python);
    const auto code = cell<format::PythonCodeCell>(frame.code);
    add_letters({cell<format::TextCell>(code.name).bytes.data(), sizeof(format::TextCell::bytes)});
    add(code.first_line);
    add(frame.position);
    const auto native = cell<format::NativeFrameCell>(stacks.native);
    add(native.address - cell<format::ModuleCell>(native.module).load_bias);
  };

  // Where such a trace failed is not read, so it repeats no other.
  if (scratch_.header.version == 1) add(process().started_unix_ns);
  add_letters(text(process().arguments));
  add(static_cast<uint64_t>(process().ending));
  add(process().ending_code);
  add_place(process().crash_stacks);
  for (format::Id id = 1; id <= std::min(count_of(Section::kErrors), kMaxRecordsRead); ++id) {
    const auto error = record<format::ErrorRecord>(id);
    add(error.code);
    add_place(error.first.stacks);
  }
  for (format::Id id = 1; id <= std::min(count_of(Section::kNotes), kMaxRecordsRead); ++id) {
    const auto note = record<format::NoteRecord>(id);
    if (note.kind != format::NoteKind::kException) continue;
    add_letters(text(note.name));
    add_place(note.stacks);
  }
  return hash;
}

bool StoredTrace::copy_sections(const OpenFile& to) const {
  for (uint32_t index = 0; index < scratch_.header.section_count; ++index) {
    const format::SectionHeader& from = scratch_.header.sections[index];
    for (uint64_t done = 0, size = 0; done < bytes_used(from); done += size) {
      size = std::min<uint64_t>(bytes_used(from) - done, scratch_.bytes.size());
      if (!file_.read(from.offset + done, scratch_.bytes.data(), size) ||
          !to.write(scratch_.compacted.sections[index].offset + done, scratch_.bytes.data(),
                    size)) {
        return false;
      }
    }
  }
  return to.write(0, &scratch_.compacted, sizeof scratch_.compacted) && to.finish_as(file_);
}

void StoredTrace::compact() {
  // One of another size is damaged, and the reader should still see how.
  if (!is_finished_ || facts_.bytes != scratch_.header.file_size) return;
  format::FileHeader& header = scratch_.compacted = scratch_.header;
  header.file_size = sizeof header;
  for (format::SectionHeader& section : std::span(header.sections).first(header.section_count)) {
    if (section.count > section.capacity || bytes_used(section) > facts_.bytes) return;
    section.offset = header.file_size;
    header.file_size += bytes_used(section);
  }
  Path& temporary = scratch_.temporary;
  const int length = std::snprintf(temporary.data(), temporary.size(), "%s%s", path_.data(),
                                   format::kUnfinishedSuffix);
  if (header.file_size + kLeastSaving > facts_.bytes ||
      std::cmp_greater_equal(length, temporary.size())) {
    return;
  }
  // A copy is put in its place, so that a kill or a full disk leaves the trace as it was.
  remove_file(temporary);
  const bool is_copied = copy_sections(OpenFile(temporary, OpenFile::Mode::kCreate));
  file_.close();
  if (!is_copied || !replace_file(temporary, path_)) remove_file(temporary);
}

bool StoredTrace::remove() {
  file_.close();
  return is_finished_ && remove_file(path_);
}

}  // namespace gpushim::common
