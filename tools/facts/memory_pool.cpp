#include "tools/facts/memory_pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "tools/base/words.h"
#include "tools/facts/memory_leak_lines.h"
#include "tools/facts/process.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

using format::Framework;
using format::PoolRecord;

constexpr size_t kLongestName = 240;
// No GPU comes near it, and sums and small multiples of such figures cannot overflow.
constexpr uint64_t kMostBytes = uint64_t{1} << 48;

uint64_t bounded(uint64_t bytes) { return std::min(bytes, kMostBytes); }

struct ScalarType {
  const char* name;
  uint64_t bytes;
};

// By PyTorch's number, plus 1.
ScalarType scalar_type(uint8_t number) {
  constexpr std::array<ScalarType, 31> kTypes = {{
      {"?", 0},
      {"uint8", 1},
      {"int8", 1},
      {"int16", 2},
      {"int32", 4},
      {"int64", 8},
      {"float16", 2},
      {"float32", 4},
      {"float64", 8},
      {"complex32", 4},
      {"complex64", 8},
      {"complex128", 16},
      {"bool", 1},
      {"qint8", 1},
      {"quint8", 1},
      {"qint32", 4},
      {"bfloat16", 2},
      {"quint4x2", 1},
      {"quint2x4", 1},
      {"bits1x8", 1},
      {"bits2x4", 1},
      {"bits4x2", 1},
      {"bits8", 1},
      {"bits16", 2},
      {"float8_e5m2", 1},
      {"float8_e4m3fn", 1},
      {"float8_e5m2fnuz", 1},
      {"float8_e4m3fnuz", 1},
      {"uint16", 2},
      {"uint32", 4},
      {"uint64", 8},
  }};
  return kTypes.at(number < kTypes.size() ? number : 0);
}

TensorRole checked(TensorRole role) {
  return static_cast<size_t>(role) < format::kTensorRoles ? role : TensorRole::kOther;
}

std::string text_of(const Trace& trace, format::Id id) {
  const format::Text* text = trace.pool_texts.find(id);
  return text != nullptr ? std::string(trace.text(*text).substr(0, kLongestName)) : "";
}

TensorGroup describe(const Trace& trace, TraceSymbols& symbols, const format::TensorGroup& record) {
  const ScalarType type = scalar_type(record.scalar_type);
  TensorGroup group;
  group.role = checked(record.role);
  group.bytes = bounded(record.bytes);
  group.count = std::max<uint64_t>(record.count, 1);
  group.name = text_of(trace, record.name);
  group.saved_by = text_of(trace, record.saved_by);
  group.type = record.type_name != 0 ? text_of(trace, record.type_name) : type.name;
  group.has_more_dimensions = record.dimensions > record.shape.size();
  group.shape.assign(record.shape.begin(), record.shape.end());
  group.shape.resize(std::min<size_t>(record.dimensions, record.shape.size()));
  uint64_t shown = type.bytes;
  for (const uint64_t size : group.shape) shown *= size;
  group.is_small_view =
      type.bytes != 0 && !group.has_more_dimensions && shown < group.bytes / group.count / 2;
  group.stack = symbols.stack(record.stacks);
  return group;
}

TensorHolder describe(const Trace& trace, const format::TensorHolder& record) {
  TensorHolder holder;
  holder.name = text_of(trace, record.name);
  holder.bytes = bounded(record.bytes);
  holder.graph_bytes = std::min(record.graph_bytes, holder.bytes);
  holder.tensors = record.tensors;
  holder.is_container = record.items != 0;
  holder.is_users = record.is_users != 0;
  holder.parameters_reached = record.parameters_reached;
  if (const uint64_t reached = record.parameters_reached) {
    holder.passes = (record.parameter_uses + reached / 2) / reached;
  }
  return holder;
}

void add_segments(const Trace& trace, const PoolRecord& record, Pool& pool) {
  using Block = format::PoolBlockRecord;
  const size_t count = std::min<size_t>(record.block_count, trace.pool_blocks.size());
  for (const Block& block : std::span(trace.pool_blocks).first(count)) {
    if (pool.segments.empty() || (block.flags & Block::kStartsSegment) != 0) {
      pool.segments.push_back({block.address, 0, 0, {}});
    }
    Segment& segment = pool.segments.back();
    Segment::Block& made = segment.blocks.emplace_back();
    made.bytes = bounded(block.bytes);
    made.is_in_use = (block.flags & Block::kInUse) != 0;
    if ((block.flags & Block::kIdentified) != 0 && pool.has_tensors()) {
      made.role = checked(block.role);
    }
    if (block.group - 1 < pool.groups.size()) made.group = block.group - 1;
    segment.bytes += made.bytes;
    if (!made.is_in_use) segment.free_bytes += made.bytes;
  }
  pool.are_segments_abridged = record.are_blocks_abridged != 0;
}

// Where the allocator gave none, the driver's stand in.
void add_figures(const PoolRecord& record, const DeviceMemory& device, Pool& pool) {
  const Moment moment = device.failure ? Moment::kFailure : Moment::kEnd;
  const auto owner = std::ranges::find(device.owners, pool.owner(), &MemoryHolder::owner);
  const uint64_t taken = owner != device.owners.end() ? bounded(owner->at(moment).bytes) : 0;
  pool.is_stream_ordered = std::ranges::any_of(device.sites, [&](const MemorySite& site) {
    return site.owner == pool.owner() && site.kind == format::MemoryKind::kStreamOrdered;
  });
  const uint64_t kept = pool.is_stream_ordered && device.failure ? device.failure->cached_bytes : 0;
  uint64_t in_tensors = 0;
  for (const uint64_t bytes : pool.bytes_by_role) in_tensors += bytes;
  pool.has_figures = record.has_figures != 0 || pool.has_tensors();
  if (!pool.has_figures) return;
  pool.in_use_bytes = record.has_figures != 0 ? bounded(record.in_use_bytes)
                      : device.failure        ? taken
                                              : in_tensors;
  pool.reserved_bytes =
      std::max(record.reserved_bytes != 0 ? bounded(record.reserved_bytes) : taken + bounded(kept),
               pool.in_use_bytes);
  pool.unidentified_bytes = saturating_sub(pool.in_use_bytes, in_tensors);
  pool.unplaced_bytes = saturating_sub(in_tensors, pool.in_use_bytes);
  uint64_t& other = pool.bytes_by_role[static_cast<size_t>(TensorRole::kOther)];
  other = saturating_sub(other, pool.unplaced_bytes);
  pool.largest_free_bytes = bounded(record.largest_free_bytes);
  pool.limit_bytes = bounded(record.limit_bytes);
  pool.private_free_bytes = bounded(record.private_free_bytes);
  pool.is_expandable = record.is_expandable != 0;
}

void add_tensors(const Trace& trace, TraceSymbols& symbols, const PoolRecord& record, Pool& pool) {
  std::ranges::transform(record.bytes_by_role, pool.bytes_by_role.begin(), bounded);
  pool.host_parameter_bytes = bounded(record.host_parameter_bytes);
  pool.trainable_bytes = bounded(record.trainable_bytes);
  pool.trainable_count = record.trainable_count;
  pool.optimized_bytes = bounded(record.optimized_bytes);
  pool.stepped_bytes = bounded(record.stepped_bytes);
  pool.optimizer = text_of(trace, record.optimizer);
  for (const format::TensorGroup& group : record.groups) {
    if (group.bytes == 0) break;
    pool.groups.push_back(describe(trace, symbols, group));
  }
  for (const format::TensorHolder& holder : record.holders) {
    if (holder.bytes != 0) pool.holders.push_back(describe(trace, holder));
  }
}

// Programs get over these errors, and may later die of something else or of another framework's.
bool has_ended_process(const PoolRecord& record, const Process& process) {
  const ExceptionChain& exceptions = process.ending.exceptions;
  if (exceptions.is_about(Topic::kGpuOutOfMemory)) {
    return exceptions.is_about(Topic::kPyTorchOutOfMemory) ==
           (record.framework == Framework::kTorch);
  }
  // TensorFlow waits for ten seconds before it gives up.
  constexpr uint64_t kLongestRetry = 15 * kOneSecond;
  const std::optional<Error>& failure = process.failure;
  return failure && failure->code == kOutOfMemory && !failure->is_library_handle() &&
         failure->request().device >= 0 && record.last_failure >= failure->record.time &&
         record.last_failure - failure->record.time < kLongestRetry;
}

}  // namespace

std::string TensorGroup::type_and_shape() const {
  std::vector<std::string> sizes;
  for (const uint64_t size : shape) sizes.push_back(std::to_string(size));
  if (has_more_dimensions) sizes.emplace_back("...");
  return fmt::format("{}[{}]", type, joined(sizes, ", "));
}

std::string TensorGroup::label(const Process& process) const {
  std::vector<std::string> parts;
  if (!saved_by.empty()) {
    parts.push_back("saved by " + saved_by);
    if (!name.empty()) parts.push_back("kept by " + name);
  } else if (!name.empty()) {
    parts.push_back(role == TensorRole::kGradient && stack.empty() ? name + ".grad" : name);
  }
  if (is_small_view) parts.emplace_back("a view that keeps a larger tensor alive");
  if (!stack.empty()) parts.push_back("created at " + process.place(stack));
  return parts.empty() ? "(no variable found)" : joined(parts, ", ");
}

SourceLine::SourceLine(std::string in_function, std::string in_file, uint32_t line,
                       std::string text)
    : function(std::move(in_function)),
      file(std::move(in_file)),
      source(std::move(text)),
      call{nullptr, &function, &file, line, &source} {}

const char* Pool::name() const { return framework == Framework::kJax ? "JAX" : owner(); }

const char* Pool::owner() const {
  if (framework == Framework::kJax) return format::kXla;
  return is_pytorch() ? format::kPyTorch : format::kTensorFlow;
}

const char* role_id(TensorRole role) {
  constexpr std::array kIds = {"other", "parameters", "gradients", "optimizer", "activations"};
  return kIds.at(static_cast<size_t>(role));
}

void add_pool(const Trace& trace, TraceSymbols& symbols, const Process& process, Memory& memory) {
  const PoolRecord* record = trace.pools.find(1);
  if (record == nullptr || record->time == 0 || memory.devices.empty() ||
      !has_ended_process(*record, process)) {
    return;
  }
  DeviceMemory& device = *std::ranges::max_element(memory.devices, {}, [&](const auto& each) {
    return std::tuple(each.device == record->device,
                      process.ending.exceptions.names_gpu(each.device), each.failure.has_value(),
                      each.peak_bytes);
  });
  if (record->device >= 0 && record->device != device.device) return;

  auto pool = std::make_shared<Pool>();
  pool->framework = record->framework;
  pool->census = record->census;
  pool->elapsed_ns = elapsed(process.began, record->time);
  pool->probe_ns = record->probe_ns;
  pool->requested_bytes = record->requested_kib != 0 ? uint64_t{record->requested_kib} << 10
                                                     : process.ending.exceptions.requested_bytes();
  pool->failures = record->failures;
  // JAX words one error several times, and other threads fail while the first is examined.
  const uint64_t age = elapsed(record->time, record->last_failure);
  pool->age_ns = age > record->probe_ns ? age : 0;
  if (pool->has_tensors()) add_tensors(trace, symbols, *record, *pool);
  add_figures(*record, device, *pool);
  add_segments(trace, *record, *pool);
  find_leak_lines(trace, symbols, process, pool->holders);
  device.pool = std::move(pool);
}

}  // namespace gpushim
