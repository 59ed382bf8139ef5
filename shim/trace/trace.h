// The mapped trace, and those of its tables that only grow.
#pragma once

#include <span>
#include <string_view>

#include "shim/base/lock.h"
#include "shim/trace/heap.h"

namespace gpushim::trace {

using format::Id;
using format::Section;

// The end of each table is kept back, first for errors and last for the fault or the crash.
enum class Urgency { kRoutine, kError, kFatal };

// Kept outside the file, whose contents another process can change.
struct Table {
  char* records;
  uint32_t record_size;
  uint32_t capacity;
  uint32_t count;
  format::SectionHeader* header;
  Id* index;
};
extern std::array<Table, static_cast<size_t>(Section::kCount)> tables;
inline Table& table(Section section) { return tables[static_cast<size_t>(section)]; }

// As the shim loads, since a program may change its folder or clear its environment later.
void choose_trace_folder();

// Makes the trace. If no file can be had it says why and uses plain memory, so that the memory
// policy still has its accounting. Returns false if even that fails.
bool open_trace(uint32_t entry_points);
// Makes the file recognisable, once it holds what every reader needs.
void publish_trace();
// Whether making the trace has dropped earlier ones of the same run.
bool has_dropped_healthy_traces();
bool has_dropped_repeats();
// Where the traces of this run go, whether or not there are any. Empty if there is nowhere.
const char* run_folder();
// Empty if the trace has no file.
std::string_view trace_folder();

template <typename Record>
Record* at(Id id) {
  return reinterpret_cast<Record*>(table(Record::kSection).records) + (id - 1);
}

template <typename Record>
std::span<Record> all() {
  return {at<Record>(1), load_acquire(table(Record::kSection).count)};
}

// For sections whose records are slots, which their users fill in place.
void raise_count(Section section, uint32_t count);
void count_dropped(Section section);
bool is_full(Section section);

// The rest take the trace's lock, and give zero when there is no room.

Id append_bytes(Section section, const void* record, Urgency urgency);
Id intern_bytes(Section section, const void* record, size_t key_size, Urgency urgency);

template <typename Record>
Id append(const Record& record, Urgency urgency = Urgency::kRoutine) {
  return append_bytes(Record::kSection, &record, urgency);
}

// Finds the record whose first `KeySize` bytes are the same, or else appends this one.
template <typename Record, size_t KeySize = sizeof(Record)>
Id intern(const Record& record, Urgency urgency = Urgency::kRoutine) {
  static_assert(std::has_unique_object_representations_v<Record>, "padding would be compared");
  return intern_bytes(Record::kSection, &record, KeySize, urgency);
}

// Every text enters the trace through these two, and its secrets are masked. One that is longer
// than `longest` then loses its middle, so that no cut parts a secret from its name.
format::Text text(std::string_view letters, Urgency urgency = Urgency::kRoutine,
                  size_t longest = size_t{64} << 10);

// The same for the heap. It gives kLost if there is no room.
inline constexpr size_t kLongestHeapText = size_t{16} << 10;
Ref heap_text(std::string_view letters, size_t longest = kLongestHeapText);

}  // namespace gpushim::trace
