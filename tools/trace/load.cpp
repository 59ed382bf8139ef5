#include "tools/trace/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <stdexcept>

#include "shim/format/windows.h"
#include "tools/platform/file.h"
#include "tools/platform/host.h"
#include "tools/trace/heap.h"
#include "tools/trace/others.h"
#include "tools/trace/trace_bytes.h"

namespace gpushim {
namespace {

using format::Section;

// A record that is shorter than the reader's is padded with zeros, which could turn a small damaged
// file into a great deal of memory. No real section comes near this many times the file's size.
constexpr uint64_t kMaxGrowth = 2;
// Likewise, many records can name one long text. Real tables name most of their texts once.
constexpr uint64_t kMaxTextReuse = 8;
constexpr uint64_t kTextAllowance = 4 << 20;

const char* why_not_a_trace(std::string_view magic) {
  if (magic.starts_with("\x1f\x8b"))
    return "it is a bundle that was cut short, or else a compressed trace: run gunzip on it first";
  if (magic == "GPUSHIM\r")
    return "it was copied as text, which changed its bytes: copy it as binary";
  return magic.find_first_not_of('\0') == std::string_view::npos
             ? "it is not a gpushim trace, or its header was never written"
             : "it is not a gpushim trace";
}

class Loader {
 public:
  explicit Loader(TraceBytes& file) : file_(file) {
    read_header();
    // After the magic, so as not to take the lock from a writer that is starting. Before the
    // ending, so that a process which exits in between is not taken to have vanished.
    trace_.is_live = file_.is_locked_by_writer();
  }

  format::ProcessRecord process_record() {
    const auto processes = records<format::ProcessRecord>();
    if (processes.empty()) {
      throw std::runtime_error("it is truncated or damaged: the record of its process is missing");
    }
    return processes[0];
  }

  // Whatever a record refers to was written before it. So a live trace is read from the records
  // that refer to those that are referred to, with the counts read again at each step.
  Trace everything(size_t most_chunks) && {
    read_events(most_chunks);
    read_header();
    trace_.process = process_record();
    read_errors();
    read_faults();
    read(trace_.notes, trace_.threads, trace_.launch_sites, trace_.memory_series);
    trace_.memory_sites = steady_records<format::MemorySiteRecord>(
        [](const auto& site) { return std::pair(site.device, site.time); });
    read(trace_.gpus, trace_.libraries, trace_.handles, trace_.images, trace_.signals);
    read_exceptions();
    read_pool();
    read_collectives();
    read_header();
    read(trace_.streams, trace_.graph_nodes, trace_.memory_owners);
    read_header();
    read(trace_.contexts, trace_.devices, trace_.kernels, trace_.native_frames,
         trace_.python_frames);
    read_header();
    read(trace_.entry_points, trace_.modules, trace_.python_codes);
    read_header();
    trace_.text_bytes = records<char>(Section::kText);
    read_call_counts();
    if (version_ >= 2) read_heap();
    cut_cycles();
    bound_texts();
    add_other_sites(trace_);
    describe_damage();
    return std::move(trace_);
  }

  bool shows_trouble() {
    const format::ProcessRecord process = process_record();
    const auto has = [&](Section section) { return trace_.section(section).count != 0; };
    return has(Section::kFaults) || has(Section::kExceptions) || has(Section::kSignals) ||
           process.ending_code != 0 || (process.ending == format::Ending{} && !trace_.is_live);
  }

  void write_ending(format::Ending ending, int32_t code, format::Time time) {
    using Record = format::ProcessRecord;
    const format::SectionHeader& section = trace_.section(Section::kProcess);
    // A DLL's destructors run after the shim has recorded the exit, and may end in a fail-fast.
    const Record known = process_record();
    const bool is_news =
        known.ending == format::Ending::kUnrecorded ||
        (format::is_windows_crash(code) && !format::is_windows_crash(known.ending_code));
    if (trace_.is_live || !is_news || section.record_size < offsetof(Record, ended) + sizeof time) {
      return;
    }
    file_.write(section.offset + offsetof(Record, ending_code), &code, sizeof code);
    file_.write(section.offset + offsetof(Record, ended), &time, sizeof time);
    file_.write(section.offset + offsetof(Record, ending), &ending, sizeof ending);
  }

  void write_finding(size_t offset, uint32_t value) {
    const format::SectionHeader& section = trace_.section(Section::kProcess);
    if (!trace_.is_live && section.record_size >= offset + sizeof value) {
      file_.write(section.offset + offset, &value, sizeof value);
    }
  }

 private:
  void read_header() {
    format::FileHeader header{};
    const size_t size = file_.read(0, &header, sizeof header);
    if (size == 0) throw std::runtime_error("the file is empty");
    if (header.magic != format::kMagic) {
      throw std::runtime_error(why_not_a_trace({header.magic.data(), header.magic.size()}));
    }
    if (size < sizeof header) throw std::runtime_error("it is truncated inside its header");
    if (header.version == 0) throw std::runtime_error("its header is damaged");
    if (header.version > format::kVersion) {
      throw std::runtime_error(
          fmt::format("it has format version {}, and this gpushim reads up to {}: use a newer one",
                      header.version, format::kVersion));
    }
    version_ = header.version;
    declared_size_ = header.file_size;
    std::copy_n(header.sections.begin(), std::min(header.section_count, format::kMaxSections),
                trace_.sections.begin());
  }

  // The records from index `first` up to `wanted`, or as many of them as the file holds.
  template <typename Record>
  Table<Record> records(Section which, uint64_t wanted, uint64_t first = 0) {
    const format::SectionHeader& section = trace_.section(which);
    const uint64_t file_size = std::min(file_.size(), format::kMaxTraceSize);
    const uint64_t width = section.record_size;
    uint64_t count = 0;
    if (width != 0 && section.offset >= sizeof(format::FileHeader) && section.offset < file_size) {
      count = std::min({wanted, uint64_t{section.capacity}, (file_size - section.offset) / width,
                        file_size * kMaxGrowth / sizeof(Record)});
    }
    is_incomplete_ |= count < wanted;
    Table<Record> table;
    if (count <= first) return table;
    count -= first;
    const uint64_t offset = section.offset + first * width;
    table.resize(count);
    // A live trace is checked by the order of its readings, which Arm would not keep by itself.
    std::atomic_thread_fence(std::memory_order_acquire);
    if (width == sizeof(Record)) {
      table.resize(file_.read(offset, table.data(), count * width) / width);
      return table;
    }
    std::vector<char> bytes(count * width);
    table.resize(file_.read(offset, bytes.data(), bytes.size()) / width);
    for (size_t index = 0; index < table.size(); ++index) {
      std::memcpy(&table[index], &bytes[index * width], std::min<size_t>(width, sizeof(Record)));
    }
    return table;
  }

  template <typename Record>
  Table<Record> records(Section which = Record::kSection) {
    return records<Record>(which, trace_.section(which).count);
  }

  template <typename... Records>
  void read(Table<Records>&... tables) {
    ((tables = records<Records>()), ...);
  }

  // For records that a live writer reuses. One is blanked unless it had the same `identity` before
  // and after it was copied.
  template <typename Record, typename Identity>
  Table<Record> steady_records(Identity identity) {
    if (!trace_.is_live) return records<Record>();
    const auto before = records<Record>();
    auto copy = records<Record>();
    const auto after = records<Record>();
    copy.resize(std::min({before.size(), copy.size(), after.size()}));
    for (size_t index = 0; index < copy.size(); ++index) {
      if (identity(before[index]) != identity(after[index])) copy[index] = {};
    }
    return copy;
  }

  void read_exceptions() {
    constexpr int kAttempts = 8;
    const auto is_blank = [](const format::ExceptionRecord& each) { return each.count == 0; };
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      trace_.exceptions = steady_records<format::ExceptionRecord>(
          [](const auto& each) { return std::pair(each.described, each.first.time); });
      if (!trace_.is_live || std::ranges::none_of(trace_.exceptions, is_blank)) break;
    }
    std::erase_if(trace_.exceptions,
                  [](const auto& each) { return each.sighting == format::Sighting{}; });
  }

  // The counts come last, so that they include every call that was read.
  void read_collectives() {
    auto& ring = trace_.collectives =
        steady_records<format::CollectiveRecord>([](const auto& each) { return each.position; });
    std::erase_if(ring, [](const auto& each) { return each.position == 0; });
    std::ranges::sort(ring, {}, &format::CollectiveRecord::position);
    read_header();
    trace_.communicators =
        steady_records<format::CommunicatorRecord>([](const auto& each) { return each.serial; });
    std::erase_if(trace_.communicators, [](const auto& each) { return each.serial == 0; });
  }

  void read_pool() {
    trace_.pools = steady_records<format::PoolRecord>([](const auto& pool) { return pool.time; });
    trace_.pools.resize(std::min<size_t>(trace_.pools.size(), 1));
    read(trace_.pool_blocks);
  }

  void read_heap() {
    unpack_heap(steady_records<format::Cell>([](const auto& cell) { return cell.tag; }), trace_);
  }

  void read_events(size_t most_chunks) {
    using format::kEventsPerChunk;
    const auto before = records<format::ChunkRecord>();
    std::vector<size_t> chosen;
    for (size_t chunk = 0; chunk < before.size(); ++chunk) {
      if (before[chunk].count != 0) chosen.push_back(chunk);
    }
    std::stable_sort(chosen.begin(), chosen.end(),
                     [&](size_t a, size_t b) { return before[a].claim < before[b].claim; });
    if (chosen.size() > most_chunks) {
      chosen.erase(chosen.begin(), chosen.end() - static_cast<ptrdiff_t>(most_chunks));
    }

    std::vector<format::ChunkRecord> kept(before.size());
    // Neighbours in the file are read together.
    for (size_t start = 0, end = 0; start < chosen.size(); start = end) {
      for (++end; end < chosen.size() && chosen[end] == chosen[end - 1] + 1;) ++end;
      const size_t first = chosen[start];
      const size_t last = chosen[end - 1] + 1;
      const auto events = records<format::EventRecord>(Section::kEvents, last * kEventsPerChunk,
                                                       first * kEventsPerChunk);
      const auto after = records<format::ChunkRecord>(Section::kChunks, last, first);
      for (size_t index = 0; index < after.size(); ++index) {
        const format::ChunkRecord& chunk = before[first + index];
        // A count that fell shows a claim that was under way during the first reading.
        if (after[index].claim != chunk.claim || after[index].count < chunk.count) continue;
        const size_t from = std::min(index * kEventsPerChunk, events.size());
        const size_t to = std::min(from + std::min(chunk.count, kEventsPerChunk), events.size());
        trace_.events.insert(trace_.events.end(), events.data() + from, events.data() + to);
        kept[first + index] = chunk;
      }
    }
    // A copy must not claim events that it lacks.
    const format::SectionHeader& chunks = trace_.section(Section::kChunks);
    for (size_t index = 0; index < kept.size(); ++index) {
      file_.amend_copy(chunks.offset + index * chunks.record_size, &kept[index],
                       std::min<size_t>(chunks.record_size, sizeof kept[index]));
    }
  }

  // An error's last failure is whole only if its count stood still while it was copied. If a live
  // process never lets it, the first failure stands in.
  void read_errors() {
    constexpr int kAttempts = 8;
    read(trace_.errors);
    std::vector<bool> is_whole(trace_.errors.size(), !trace_.is_live);
    for (int attempt = 0; trace_.is_live && attempt < kAttempts; ++attempt) {
      const auto again =
          steady_records<format::ErrorRecord>([](const auto& error) { return error.count; });
      for (size_t index = 0; index < std::min(again.size(), is_whole.size()); ++index) {
        if (is_whole[index] || again[index].count == 0) continue;
        is_whole[index] = true;
        trace_.errors[index] = again[index];
      }
    }
    for (size_t index = 0; index < is_whole.size(); ++index) {
      if (!is_whole[index]) trace_.errors[index].latest.fill(trace_.errors[index].first);
    }
  }

  // A reset need not cure a fault, and one with no work since the one before is that one again.
  void read_faults() {
    auto& faults = trace_.earlier_faults = records<format::FaultRecord>();
    faults.resize(std::min<size_t>(faults.size(), format::kMaxFaults));
    const auto is_new_work = [&](const format::EventRecord& event) {
      return event.kind <= format::EventKind::kFill && event.result == 0 &&
             event.time > faults.end()[-2].failure.time && event.time < faults.back().failure.time;
    };
    while (faults.size() > 1 && std::ranges::none_of(trace_.events, is_new_work)) faults.pop_back();
    if (faults.empty()) return;
    trace_.fault = faults.back();
    faults.pop_back();
  }

  void read_call_counts() {
    const uint32_t row = format::call_count_row_size(trace_.section(Section::kEntryPoints).count);
    if (row == 0) return;
    trace_.call_counts.resize(trace_.entry_points.size());
    const auto counters = records<format::CallCountRecord>();
    for (size_t start = 0; start < counters.size(); start += row) {
      const size_t width =
          std::min({size_t{row}, trace_.call_counts.size(), counters.size() - start});
      for (size_t column = 0; column < width; ++column) {
        trace_.call_counts[column] += counters[start + column].calls;
      }
    }
  }

  template <typename Record>
  void cut_cycles(Table<Record>& table, format::Id Record::*link) {
    for (size_t index = 0; index < table.size(); ++index) {
      if (table[index].*link <= index) continue;
      table[index].*link = 0;
      is_incomplete_ = true;
    }
  }

  void cut_cycles() {
    cut_cycles(trace_.native_frames, &format::NativeFrameRecord::caller);
    cut_cycles(trace_.python_frames, &format::PythonFrameRecord::caller);
    cut_cycles(trace_.graph_nodes, &format::GraphNodeRecord::previous);
    cut_cycles(trace_.graph_nodes, &format::GraphNodeRecord::child_last_node);
  }

  template <typename Record, typename Size>
  void bound_texts(Table<Record>& table, Size text_size) {
    const uint64_t most = kTextAllowance + kMaxTextReuse * file_.size();
    uint64_t total = 0;
    for (size_t index = 0; index < table.size(); ++index) {
      total += text_size(table[index]);
      if (total <= most) continue;
      table.resize(index);
      is_incomplete_ = true;
    }
  }

  void bound_texts() {
    const auto size = [&](auto... texts) { return (trace_.text(texts).size() + ...); };
    bound_texts(trace_.notes, [&](auto& each) { return size(each.name, each.value, each.detail); });
    bound_texts(trace_.modules, [&](auto& each) { return size(each.path, each.build_id); });
    bound_texts(trace_.python_codes,
                [&](auto& each) { return size(each.name, each.file, each.line_table); });
    bound_texts(trace_.kernels, [&](auto& each) { return size(each.name); });
    bound_texts(trace_.errors, [&](auto& each) { return size(each.first.driver_log); });
    bound_texts(trace_.gpus, [&](auto& each) { return size(each.name, each.pci_address); });
    bound_texts(trace_.libraries, [&](auto& each) {
      return size(each.path, each.real_path, each.version, each.needed_by);
    });
    bound_texts(trace_.handles, [&](auto& each) { return size(each.call, each.library); });
    bound_texts(trace_.images, [&](auto& each) { return size(each.owner, each.jit_log); });
    bound_texts(trace_.threads, [&](auto& each) { return size(each.library_call); });
    bound_texts(trace_.devices, [&](auto& each) { return size(each.name); });
    bound_texts(trace_.memory_owners, [&](auto& each) { return size(each.name); });
  }

  void describe_damage() {
    if (file_.size() < declared_size_) {
      trace_.damage = fmt::format("is truncated, to {} of {} bytes", file_.size(), declared_size_);
    } else if (is_incomplete_) {
      trace_.damage = "is damaged";
    }
    trace_.has_lost_records = is_incomplete_;
  }

  TraceBytes& file_;
  Trace trace_;
  uint32_t version_ = 0;
  uint64_t declared_size_ = 0;
  bool is_incomplete_ = false;
};

constexpr const char* kWholeTrace = "trace";

Trace load(const std::string& path, bool is_whole) {
  const size_t most_chunks = is_whole ? SIZE_MAX : kEventsAtEnd / format::kEventsPerChunk;
  const auto read = [&](TraceBytes&& file) {
    Trace trace = Loader(file).everything(most_chunks);
    trace.path = path;
    return trace;
  };
  if (Lookups::current() == nullptr) return read(TraceBytes(path));
  const auto copy = [&]() -> Strings {
    try {
      TraceBytes file(path);
      file.keep_copy();
      Loader(file).everything(most_chunks);
      return file.packed();
    } catch (const std::runtime_error& error) {
      return {error.what()};
    }
  };
  const bool takes_whole = is_whole && has_whole_trace(path);
  return read(TraceBytes(looked_up({takes_whole ? kWholeTrace : lookup::kEndOfTrace, path}, copy)));
}

}  // namespace

Trace load_trace(const std::string& path) { return load(path, true); }
Trace load_end_of_trace(const std::string& path) { return load(path, false); }

bool has_whole_trace(const std::string& path) {
  const Lookups* lookups = Lookups::current();
  return lookups == nullptr || !lookups->is_replay() ||
         lookups->answers().contains({kWholeTrace, path});
}

os::Instant time_of_reading(const std::string& path) {
  const Strings now = looked_up({"time", path}, []() -> Strings {
    const auto [boot_id, monotonic_ns, unix_ns] = os::now();
    return {boot_id, std::to_string(monotonic_ns), std::to_string(unix_ns)};
  });
  return {now.empty() ? "" : now[0], number_at(now, 1), number_at(now, 2)};
}

bool shows_trouble(const std::string& path) {
  TraceBytes file(path);
  return Loader(file).shows_trouble();
}

format::ProcessRecord load_process_record(const std::string& path) {
  TraceBytes file(path);
  return Loader(file).process_record();
}

TraceFile identify_trace(const std::string& path) {
  try {
    const os::File file(path);
    std::array<char, format::kMagic.size()> magic{};
    file.read(0, magic.data(), magic.size());
    if (magic == format::kMagic) {
      return file.is_locked_by_writer() ? TraceFile::kLive : TraceFile::kFinished;
    }
    // The lock is not tried here, lest it be taken from a writer that is starting.
    constexpr uint64_t kLongestStart = uint64_t{60} * 1'000'000'000;
    if (magic != decltype(magic){}) return TraceFile::kOther;
    const bool is_new = elapsed(file.status().modified_unix_ns, os::now().unix_ns) < kLongestStart;
    return is_new ? TraceFile::kLive : TraceFile::kFinished;
  } catch (const std::runtime_error&) {
    return TraceFile::kOther;
  }
}

void record_ending(const std::string& path, format::Ending ending, int32_t code,
                   format::Time time) {
  TraceBytes file(path, os::File::Access::kUpdate);
  Loader(file).write_ending(ending, code, time);
}

void record_memory_kills(const std::string& path, uint32_t kills) {
  TraceBytes file(path, os::File::Access::kUpdate);
  Loader(file).write_finding(offsetof(format::ProcessRecord, memory_kills), kills);
}

void record_command_succeeded(const std::string& path) {
  TraceBytes file(path, os::File::Access::kUpdate);
  Loader(file).write_finding(offsetof(format::ProcessRecord, command_succeeded), 1);
}

}  // namespace gpushim
