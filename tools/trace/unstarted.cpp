#include "tools/trace/unstarted.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <span>

#include "shim/common/cuda_libraries.h"
#include "shim/common/version.h"
#include "shim/format/evidence.h"
#include "tools/platform/host.h"

namespace gpushim {
namespace {

class Writer {
 public:
  format::Text text(std::string_view bytes) {
    const format::Text added = {static_cast<uint32_t>(text_.size()),
                                static_cast<uint32_t>(bytes.size())};
    text_ += bytes;
    return added;
  }

  template <typename Record>
  void place(format::Section section, std::span<const Record> records) {
    const auto count = static_cast<uint32_t>(records.size());
    header_.sections[static_cast<size_t>(section)] = {
        sizeof header_ + body_.size(), sizeof(Record), count, count, 0, 0};
    body_.append(reinterpret_cast<const char*>(records.data()), records.size_bytes());
  }

  void write(const std::filesystem::path& path) {
    place<char>(format::Section::kText, text_);
    header_.file_size = sizeof header_ + body_.size();
    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char*>(&header_), sizeof header_);
    if (!(file << body_ << std::flush)) throw std::runtime_error("cannot write " + path.string());
  }

 private:
  format::FileHeader header_{
      format::kMagic, format::kVersion, static_cast<uint32_t>(format::Section::kCount), 0, {}};
  std::string text_;
  std::string body_;
};

}  // namespace

void write_unstarted_trace(const std::string& folder, const std::string& program,
                           const os::ChildEnding& ending,
                           const std::vector<os::MissingLibrary>& missing) {
  const os::Instant now = os::now();
  Writer writer;
  std::vector<format::NoteRecord> notes;
  for (const auto& [file, needed_by] : missing) {
    if (!common::library_family(file) && !common::library_family(needed_by)) continue;
    notes.push_back({format::NoteKind::kLoadFailure, ending.pid, now.monotonic_ns,
                     writer.text(program), writer.text(file), writer.text(needed_by),
                     static_cast<int64_t>(format::LoadError::kNotFound), format::Stacks{}});
  }
  if (notes.empty() || folder.empty()) return;
  if (const std::string version = os::windows_version(); !version.empty()) {
    format::NoteRecord& note = notes.emplace_back();
    note.kind = format::NoteKind::kWindows;
    note.value = writer.text(version);
  }

  // The arguments are left out, since only the shim knows how to mask their secrets.
  format::ProcessRecord process{};
  process.pid = ending.pid;
  process.parent_pid = os::own_pid();
  process.boot_id = writer.text(now.boot_id);
  process.run = writer.text(common::file_name_of(folder));
  process.executable = writer.text(program);
  process.shim_version = writer.text(common::kProductVersion);
  process.started = process.ended = now.monotonic_ns;
  process.started_unix_ns = now.unix_ns;
  process.ending = ending.kind;
  process.ending_code = ending.code;
  writer.place<format::ProcessRecord>(format::Section::kProcess, {&process, 1});
  writer.place<format::NoteRecord>(format::Section::kNotes, notes);

  std::filesystem::create_directories(folder);
  writer.write(std::filesystem::path(folder) /
               fmt::format("unstarted-{}-{}{}", ending.pid, now.unix_ns, format::kExtension));
}

}  // namespace gpushim
