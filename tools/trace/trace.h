// One trace in memory. Ids and texts in its records may be anything, so they are followed only
// through Table::find and Trace::text, which check them. A kernel or a stack that made room for
// newer ones is format::kLost.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shim/format/collectives.h"
#include "shim/format/errors.h"
#include "shim/format/evidence.h"
#include "shim/format/exceptions.h"
#include "shim/format/heap.h"
#include "shim/format/memory.h"
#include "shim/format/pool.h"
#include "shim/format/process.h"
#include "shim/format/stacks.h"
#include "shim/format/work.h"
#include "tools/trace/core_dump.h"

namespace gpushim {

template <typename Record>
struct Table : std::vector<Record> {
  // Null for id 0, and for one that is not in the table.
  const Record* find(uint64_t id) const {
    return id >= 1 && id <= this->size() ? &(*this)[id - 1] : nullptr;
  }
};

// A format::Raised, with its texts in the trace's.
struct Raised {
  format::Text type;
  format::Text message;
  format::Stacks stacks;
};

struct NotebookCell {
  uint32_t number = 0;
  format::Text source{};

  // As in IPython's tracebacks.
  std::string name() const {
    return "Cell In[" + (number != 0 ? std::to_string(number) : "?") + "]";
  }
};

struct Trace {
  std::string path;
  // Its writer was alive when it was read.
  bool is_live = false;
  // What is wrong with the file, as a phrase that follows its name; empty if nothing is.
  std::string damage;
  // The damage cost records, so the absence of one proves nothing.
  bool has_lost_records = false;
  std::array<format::SectionHeader, format::kMaxSections> sections{};

  format::ProcessRecord process{};
  // The last error that broke a context, and those that the program had got over with a reset.
  std::optional<format::FaultRecord> fault;
  std::vector<format::FaultRecord> earlier_faults;
  // Of that fault: see attach_dump.h.
  std::optional<CoreDump> dump;
  Table<char> text_bytes;
  Table<format::NoteRecord> notes;
  Table<format::EntryPointRecord> entry_points;
  // One for each entry point, summed over the threads' rows.
  Table<uint64_t> call_counts;
  Table<format::ThreadRecord> threads;
  Table<format::ModuleRecord> modules;
  // In these three, a link leads to a lower id or is 0, so every walk ends.
  Table<format::NativeFrameRecord> native_frames;
  Table<format::PythonFrameRecord> python_frames;
  Table<format::GraphNodeRecord> graph_nodes;
  Table<format::PythonCodeRecord> python_codes;
  Table<format::KernelRecord> kernels;
  Table<format::LaunchSiteRecord> launch_sites;
  // Launches of NCCL's kernels at sites that were dropped, or whose kernels were. Version 1 did
  // not count them.
  std::optional<uint64_t> dropped_collectives;
  Table<format::ContextRecord> contexts;
  Table<format::StreamRecord> streams;
  // Whole events only. Each thread's are in order; the threads' are not merged.
  Table<format::EventRecord> events;
  Table<format::ErrorRecord> errors;
  Table<format::DeviceRecord> devices;
  Table<format::MemoryOwnerRecord> memory_owners;
  Table<format::MemorySiteRecord> memory_sites;
  Table<format::MemorySeriesRecord> memory_series;
  // One at most. Each of its Refs to a text is an id in `pool_texts`.
  Table<format::PoolRecord> pools;
  Table<format::Text> pool_texts;
  Table<format::PoolBlockRecord> pool_blocks;
  Table<format::GpuRecord> gpus;
  Table<format::LibraryRecord> libraries;
  Table<format::HandleRecord> handles;
  Table<format::ImageRecord> images;
  Table<format::SignalRecord> signals;
  Table<format::CommunicatorRecord> communicators;
  // Whole ones only, oldest first.
  Table<format::CollectiveRecord> collectives;
  // The type of each format::Raised here is its id in `raised`, and the rest of it means nothing.
  Table<format::ExceptionRecord> exceptions;
  Table<Raised> raised;
  // What was read from the process itself, if it was live: see live_process.h.
  struct LiveThread {
    format::Id python_stack = 0;
    bool is_on_cpu = false;
  };
  std::map<uint32_t, LiveThread> live_threads;
  // By the name of its temporary file.
  std::map<std::string, NotebookCell, std::less<>> notebook_cells;

  const format::SectionHeader& section(format::Section which) const {
    return sections[static_cast<size_t>(which)];
  }

  // Empty if it lies outside the text section.
  std::string_view text(format::Text text) const;
  // Without _v2 or _ptsz.
  std::string call_name(format::Id entry_point) const;
  std::string call_name(format::Text symbol) const;
  // The variable as the process inherited it, if it is one that the shim notes.
  std::optional<std::string_view> variable(std::string_view name) const;
  // The record that this serial number maps to. It may have passed to another stream since.
  const format::StreamRecord* stream_slot(uint64_t serial) const;
  // Null unless the record still is that stream's.
  const format::StreamRecord* stream(uint64_t serial) const;
  // The first note of that kind, or null.
  const format::NoteRecord* note(format::NoteKind kind) const;
  std::optional<int32_t> device_of(format::Id context) const;
  uint64_t unix_ns(format::Time time) const;
};

inline uint64_t saturating_sub(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }
inline uint64_t saturating_add(uint64_t a, uint64_t b) { return a + b < a ? UINT64_MAX : a + b; }
// Zero if the times are the wrong way round.
inline uint64_t elapsed(format::Time from, format::Time to) { return saturating_sub(to, from); }

}  // namespace gpushim
