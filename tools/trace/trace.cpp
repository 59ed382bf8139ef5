#include "tools/trace/trace.h"

#include <algorithm>

namespace gpushim {

std::string_view Trace::text(format::Text text) const {
  if (uint64_t{text.offset} + text.size > text_bytes.size()) return {};
  return {text_bytes.data() + text.offset, text.size};
}

std::string Trace::call_name(format::Id entry_point) const {
  const format::EntryPointRecord* record = entry_points.find(entry_point);
  return call_name(record != nullptr ? record->name : format::Text{});
}

std::string Trace::call_name(format::Text symbol) const {
  std::string_view name = text(symbol).substr(0, 200);
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) name.remove_suffix(5);
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (stem.ends_with("_v")) name = stem.substr(0, stem.size() - 2);
  return name.empty() ? "(unknown call)" : std::string(name);
}

std::optional<std::string_view> Trace::variable(std::string_view name) const {
  for (const format::NoteRecord& note : notes) {
    if (note.kind == format::NoteKind::kEnvironment && text(note.name) == name) {
      return text(note.value);
    }
  }
  return std::nullopt;
}

const format::StreamRecord* Trace::stream_slot(uint64_t serial) const {
  const uint32_t capacity = section(format::Section::kStreams).capacity;
  return serial != 0 && capacity != 0 ? streams.find((serial - 1) % capacity + 1) : nullptr;
}

const format::StreamRecord* Trace::stream(uint64_t serial) const {
  const format::StreamRecord* slot = stream_slot(serial);
  return slot != nullptr && slot->serial == serial ? slot : nullptr;
}

std::optional<int32_t> Trace::device_of(format::Id context) const {
  const format::ContextRecord* record = contexts.find(context);
  return record != nullptr && record->device >= 0 ? std::optional(record->device) : std::nullopt;
}

uint64_t Trace::unix_ns(format::Time time) const {
  return process.started_unix_ns + (time - process.started);
}

const format::NoteRecord* Trace::note(format::NoteKind kind) const {
  const auto found = std::ranges::find(notes, kind, &format::NoteRecord::kind);
  return found != notes.end() ? &*found : nullptr;
}

}  // namespace gpushim
