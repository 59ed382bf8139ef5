#include "tests/unit/trace_builder.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include "shim/common/version.h"
#include "tools/trace/load.h"

namespace gpushim {
namespace {

namespace fs = std::filesystem;
using format::Id;
using format::Section;

// It keeps stacks and kernels in sections, just as the reader's model does.
constexpr uint32_t kVersionWithTables = 1;

// Gathers sections behind a header.
class FileImage {
 public:
  void add(Section section, uint32_t width, std::string_view records) {
    const auto count = static_cast<uint32_t>(records.size() / width);
    header_.sections[static_cast<size_t>(section)] = {bytes_.size(), width, count, count, 0, 0};
    bytes_ += records;
  }

  template <typename Record>
  void add(const std::vector<Record>& records) {
    add(Record::kSection, sizeof(Record),
        {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record)});
  }

  std::string finish(const std::map<Section, uint64_t>& dropped) {
    for (const auto& [section, count] : dropped) {
      header_.sections[static_cast<size_t>(section)].dropped = count;
    }
    header_.file_size = bytes_.size();
    std::memcpy(bytes_.data(), &header_, sizeof header_);
    return bytes_;
  }

 private:
  format::FileHeader header_{
      format::kMagic, kVersionWithTables, static_cast<uint32_t>(Section::kCount), 0, {}};
  std::string bytes_ = std::string(sizeof header_, '\0');
};

std::vector<format::ChunkRecord> chunks_for(size_t events) {
  std::vector<format::ChunkRecord> chunks;
  for (size_t first = 0; first < events; first += format::kEventsPerChunk) {
    const size_t count = std::min<size_t>(events - first, format::kEventsPerChunk);
    chunks.push_back({chunks.size() + 1, static_cast<uint32_t>(count)});
  }
  return chunks;
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::random_device random;
  do {
    path_ = (fs::temp_directory_path() / ("gpushim-test-" + std::to_string(random()))).string();
  } while (!fs::create_directory(path_));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code error;
  fs::remove_all(path_, error);
}

std::string write_file(const std::string& path, std::string_view bytes) {
  fs::create_directories(fs::path(path).parent_path());
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << bytes << std::flush;
  return path;
}

TraceBuilder::TraceBuilder() {
  process.pid = thread;
  process.parent_pid = 1;
  process.host = text("node07");
  process.boot_id = text("boot");
  process.run = text("run");
  process.executable = text("/usr/bin/python3");
  process.directory = text("/project");
  process.shim_version = text(common::kProductVersion);
  process.loaded = process.started = now;
  process.started_unix_ns = 1'750'000'000 * kSecond;
  process.driver_version = 13000;
  // The version with the plainest line tables.
  process.python_version = 309;
  process.python_stacks = format::PythonStacks::kRecorded;
  process.ending = format::Ending::kExited;
  set_arguments({"python", "train.py"});
  call("cuInit");
  add_context(0);
  add_stream(format::StreamKind::kLegacy);
}

Id TraceBuilder::add_bytes(Section section, const void* record, uint32_t size) {
  Records& records = records_[section];
  records.width = size;
  std::memcpy(records.each.emplace_back(size / sizeof(Line) + 1).data(), record, size);
  return static_cast<Id>(records.each.size());
}

void* TraceBuilder::bytes_at(Section section, Id id) {
  return records_.at(section).each.at(id - 1).data();
}

format::Text TraceBuilder::text(std::string_view bytes) {
  const format::Text place{static_cast<uint32_t>(text_.size()),
                           static_cast<uint32_t>(bytes.size())};
  text_ += bytes;
  return place;
}

Id TraceBuilder::entry_point(const std::string& name) {
  Id& id = entry_points_[name];
  if (id == 0) id = add(format::EntryPointRecord{text(name)});
  return id;
}

Id TraceBuilder::kernel(const std::string& name) {
  Id& id = kernels_[name];
  if (id == 0) {
    id = add(format::KernelRecord{});
    at<format::KernelRecord>(id).name = text(name);
  }
  return id;
}

format::Stacks TraceBuilder::python_stack(const std::vector<PythonLine>& lines) {
  Id frame = 0;
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const Id code =
        add(format::PythonCodeRecord{text(line->function), text(line->file), {}, line->line, 1, 1});
    frame = add(format::PythonFrameRecord{code, frame, 0});
  }
  return {0, frame};
}

format::Stacks TraceBuilder::native_stack(const std::vector<std::string>& modules) {
  constexpr uint64_t kBias = 0x7f0000000000;
  Id frame = 0;
  for (auto path = modules.rbegin(); path != modules.rend(); ++path) {
    const Id module = add(format::ModuleRecord{text(*path), {}, kBias, 0, 0});
    frame = add(format::NativeFrameRecord{kBias + 0x1001, frame, module});
  }
  return {frame, 0};
}

void TraceBuilder::set_arguments(const std::vector<std::string>& arguments) {
  std::string joined;
  for (const std::string& argument : arguments) joined += argument + '\0';
  process.arguments = text(joined);
}

format::NoteRecord& TraceBuilder::note(format::NoteKind kind, std::string_view name,
                                       std::string_view value) {
  auto& record = append<format::NoteRecord>();
  record.kind = kind;
  record.thread = thread;
  record.time = now;
  record.name = text(name);
  record.value = text(value);
  return record;
}

void TraceBuilder::variable(std::string_view name, std::string_view value) {
  note(format::NoteKind::kEnvironment, name, value);
}

Id TraceBuilder::add_context(int32_t device) {
  format::ContextRecord record{};
  record.device = device;
  record.created = now;
  return add(record);
}

uint64_t TraceBuilder::add_stream(format::StreamKind kind) {
  const Id id = add(format::StreamRecord{});
  auto& record = at<format::StreamRecord>(id);
  record.serial = id;
  record.handle = kind == format::StreamKind::kLegacy ? 0 : 0x1000 * id;
  record.context = context;
  record.kind = kind;
  return id;
}

void TraceBuilder::call(const std::string& name, uint64_t times) {
  calls_[entry_point(name)] += times;
}

format::EventRecord& TraceBuilder::event(format::EventKind kind, const std::string& name,
                                         format::Stacks stacks) {
  call(name);
  auto& record = append<format::EventRecord>();
  record.kind = kind;
  record.entry_point = static_cast<uint16_t>(entry_point(name));
  record.thread = thread;
  record.time = tick();
  record.stacks = stacks;
  record.stream = stream;
  record.context = context;
  record.left = record.entered = epoch++;
  return record;
}

format::EventRecord& TraceBuilder::launch(const std::string& kernel_name, format::Stacks stacks,
                                          uint32_t blocks) {
  format::EventRecord& record = event(format::EventKind::kLaunch, "cuLaunchKernel", stacks);
  record.detail.launch.kernel = kernel(kernel_name);
  record.detail.launch.shape = {{blocks, 1, 1}, {128, 1, 1}, 0};
  uint64_t& largest = at<format::KernelRecord>(record.detail.launch.kernel).largest_grid;
  if (blocks > largest) {
    record.flags |= format::kLargestGrid;
    record.detail.launch.previous_largest_grid = largest;
    largest = blocks;
  }
  auto& site = append<format::LaunchSiteRecord>();
  site.kernel = record.detail.launch.kernel;
  site.stacks = stacks;
  site.launches = 1;
  return record;
}

void TraceBuilder::synchronize_stream() {
  at<format::StreamRecord>(static_cast<Id>(stream)).finished_before =
      event(format::EventKind::kSynchronize, "cuStreamSynchronize").entered;
}

void TraceBuilder::synchronize_context() {
  format::EventRecord& wait = event(format::EventKind::kSynchronize, "cuCtxSynchronize");
  wait.stream = 0;
  at<format::ContextRecord>(context).finished_before = wait.entered;
}

format::ThreadRecord& TraceBuilder::enter(const std::string& name, format::Stacks stacks) {
  call(name);
  auto& record = append<format::ThreadRecord>();
  record.thread = thread;
  record.entry_point = entry_point(name);
  record.entered = tick();
  record.stacks = stacks;
  return record;
}

format::Failure& TraceBuilder::fail(const std::string& name, int32_t code, format::Stacks stacks) {
  call(name);
  Id& id = errors_[{entry_point(name), code}];
  if (id == 0) id = add(format::ErrorRecord{});
  auto& error = at<format::ErrorRecord>(id);
  error.entry_point = entry_point(name);
  error.code = code;
  format::Failure failure{};
  failure.time = tick();
  failure.thread = thread;
  failure.context = context;
  failure.stream = stream;
  failure.stacks = stacks;
  failure.calls_so_far = calls_[error.entry_point];
  format::Failure& latest = error.latest[++error.count % 2] = failure;
  return error.count == 1 ? error.first = failure : latest;
}

format::Failure& TraceBuilder::fault(const std::string& name, int32_t code, format::Stacks stacks) {
  const format::FaultRecord record{entry_point(name), code, fail(name, code, stacks)};
  return at<format::FaultRecord>(add(record)).failure;
}

void TraceBuilder::reset_context() {
  at<format::ContextRecord>(context).destroyed = 1;
  tick();
  context = add_context(0);
  stream = add_stream(format::StreamKind::kLegacy);
}

format::DeviceRecord& TraceBuilder::device() {
  if (!records_.contains(Section::kDevices)) append<format::DeviceRecord>().total_bytes = 16 * kGib;
  return at<format::DeviceRecord>(1);
}

format::Failure& TraceBuilder::run_out(uint64_t asked, uint64_t free_bytes, format::Stacks stacks) {
  format::Failure& failure = fail("cuMemAlloc_v2", 2, stacks);
  failure.kind = format::EventKind::kAllocate;
  failure.detail.memory = {0, asked, 0, format::MemoryKind::kDevice, format::Refusal::kNone};
  format::OutOfMemory& noted = device().out_of_memory;
  ++noted.serial;
  noted.time = now;
  noted.live_bytes = device().live_bytes;
  noted.reading = {now, free_bytes, noted.live_bytes};
  return failure;
}

void TraceBuilder::hold(const std::string& owner, uint64_t bytes) {
  format::DeviceRecord& gpu = device();
  gpu.peak_bytes = gpu.live_bytes += bytes;
  gpu.peak_serial = 1;
  gpu.last_reading = {tick(), gpu.total_bytes - gpu.live_bytes, gpu.live_bytes};
  auto& record = append<format::MemoryOwnerRecord>();
  record.device = 1;
  record.name = text(owner);
  record.holding.live = {bytes, 1};
}

void TraceBuilder::raise(std::string_view type, std::string_view message) {
  tick();
  note(format::NoteKind::kException, type, message).stacks =
      python_stack({{"train.py", 7, "<module>"}});
  end(format::Ending::kExited, 1);
}

void TraceBuilder::show_at_prompt(std::string_view type, std::string_view message) {
  note(format::NoteKind::kException, type, message).stacks =
      python_stack({{"<console>", 1, "<module>"}, {"/usr/lib/python3.12/code.py", 90, "runcode"}});
}

void TraceBuilder::end(format::Ending ending, int32_t code) {
  process.ending = ending;
  process.ending_code = code;
  process.ended = ending == format::Ending::kUnrecorded ? 0 : tick();
}

std::string TraceBuilder::bytes() const {
  FileImage image;
  image.add(std::vector{process});
  image.add(Section::kText, 1, text_);
  std::vector<format::CallCountRecord> counts(
      format::call_count_row_size(static_cast<uint32_t>(entry_points_.size())));
  for (const auto& [id, calls] : calls_) counts[id - 1].calls = calls;
  image.add(counts);
  for (const auto& [section, records] : records_) {
    std::string packed;
    for (const std::vector<Line>& record : records.each) {
      packed.append(reinterpret_cast<const char*>(record.data()), records.width);
    }
    if (section == Section::kEvents) {
      const std::vector<format::ChunkRecord> chunks = chunks_for(records.each.size());
      image.add(chunks);
      packed.resize(chunks.size() * format::kEventsPerChunk * records.width);
    }
    image.add(section, records.width, packed);
  }
  return image.finish(dropped_);
}

std::string TraceBuilder::write(const std::string& path) const {
  return write_file(path.empty() ? folder_ / "trace.gpushim" : path, bytes());
}

Trace TraceBuilder::load() const { return load_trace(write()); }

}  // namespace gpushim
