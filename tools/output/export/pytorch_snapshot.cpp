// What torch.cuda.memory._dump_snapshot() writes. With no history there are no stacks to give, so a
// block's frames name its tensor.
#include <fmt/core.h>

#include <stdexcept>

#include "tools/base/escape.h"
#include "tools/facts/memory_pool.h"
#include "tools/output/export/export.h"
#include "tools/output/json/value.h"

namespace gpushim {
namespace {

void append_number(std::string& out, uint64_t number, int bytes) {
  for (int index = 0; index < bytes; ++index) out += static_cast<char>(number >> 8 * index);
}

// Plain data alone, so that loading it runs nothing.
void append_pickled(std::string& out, const Json& value) {
  if (value.is_object()) {
    out += "}(";
    for (const auto& [key, member] : value.items()) {
      append_pickled(out, key);
      append_pickled(out, member);
    }
    out += 'u';
  } else if (value.is_array()) {
    out += ']';
    for (const Json& item : value) {
      append_pickled(out, item);
      out += 'a';
    }
  } else if (value.is_string()) {
    const std::string text = printable(value.get_ref<const std::string&>());
    out += 'X';
    append_number(out, text.size(), 4);
    out += text;
  } else if (value.is_boolean()) {
    out += value.get<bool>() ? '\x88' : '\x89';
  } else {
    out += "\x8a\x08";
    append_number(out, value.get<uint64_t>(), 8);
  }
}

Json frame(const std::string& file, uint32_t line, const std::string& name) {
  return {{"filename", file}, {"line", line}, {"name", name}};
}

void add_frames(const Stack& stack, Json& frames) {
  for (const Frame& each : stack.python_frames()) {
    frames.push_back(frame(each.file, each.line, each.function));
  }
}

Json block_json(const Process& process, const Pool& pool, const Segment::Block& block,
                uint64_t address) {
  Json frames = Json::array();
  if (block.group) {
    const TensorGroup& group = pool.groups[*block.group];
    frames.push_back(frame(group.type_and_shape(), 0, group.label(process)));
    add_frames(group.stack, frames);
  }
  if (block.is_in_use) {
    frames.push_back(frame("role", 0, block.role ? role_id(*block.role) : "unidentified"));
  }
  return {{"address", address},
          {"size", block.bytes},
          {"requested_size", block.is_in_use ? block.bytes : 0},
          {"state", block.is_in_use ? "active_allocated" : "inactive"},
          {"frames", frames}};
}

// For a pool that does not tell where its tensors lie: a block for each group.
Segment side_by_side(const Pool& pool) {
  Segment segment{0, pool.reserved_bytes, pool.cached_bytes(), {}};
  uint64_t left = pool.in_use_bytes;
  for (size_t index = 0; index < pool.groups.size() && left != 0; ++index) {
    const uint64_t bytes = std::min(pool.groups[index].bytes, left);
    segment.blocks.push_back({bytes, true, pool.groups[index].role, index});
    left -= bytes;
  }
  if (left != 0) segment.blocks.push_back({left, true, {}, {}});
  if (segment.free_bytes != 0) segment.blocks.push_back({segment.free_bytes, false, {}, {}});
  return segment;
}

Json snapshot_json(const Process& process, const DeviceMemory& device) {
  constexpr uint64_t kSmallSegment = 2 << 20;
  constexpr int32_t kMostGpus = 256;
  const Pool& pool = *device.pool;
  const int32_t ordinal = std::clamp(device.device, 0, kMostGpus);
  const auto segment_json = [&](const Segment& segment) {
    uint64_t end = segment.address;
    const auto block = [&](const Segment::Block& each) {
      return block_json(process, pool, each, std::exchange(end, end + each.bytes));
    };
    const uint64_t in_use = segment.bytes - segment.free_bytes;
    return Json{{"device", ordinal},
                {"address", segment.address},
                {"total_size", segment.bytes},
                {"allocated_size", in_use},
                {"active_size", in_use},
                {"requested_size", in_use},
                {"stream", 0},
                {"segment_type", segment.bytes > kSmallSegment ? "large" : "small"},
                {"segment_pool_id", {0, 0}},
                {"is_expandable", pool.is_expandable},
                {"frames", Json::array()},
                {"blocks", array_of(segment.blocks, block)}};
  };
  const ExceptionChain& exceptions = process.ending.exceptions;
  Json frames = Json::array();
  if (!exceptions.empty()) add_frames(exceptions[0].stack, frames);
  const std::optional<GpuUse>& gpu = device.failure ? device.failure->gpu : device.latest;
  Json traces(ordinal + 1, Json::array());
  traces.back().push_back({{"action", "oom"},
                           {"size", pool.requested_bytes},
                           {"device_free", gpu ? gpu->free_bytes : 0},
                           {"stream", 0},
                           {"time_us", (process.began_unix_ns + pool.elapsed_ns) / 1000},
                           {"frames", frames}});
  return {
      {"segments", array_of(pool.segments.empty() ? std::vector{side_by_side(pool)} : pool.segments,
                            segment_json)},
      {"device_traces", traces}};
}

}  // namespace

std::string pytorch_snapshot(const ForEachTrace& for_each) {
  Json first;
  uint64_t first_time = UINT64_MAX;
  for_each([&](const Exported& each) {
    for (const DeviceMemory& device : each.process.memory.devices) {
      if (!device.pool || !device.pool->has_figures ||
          each.process.began_unix_ns + device.pool->elapsed_ns >= first_time)
        continue;
      first_time = each.process.began_unix_ns + device.pool->elapsed_ns;
      first = snapshot_json(each.process, device);
    }
  });
  if (first.is_null()) {
    throw std::runtime_error(
        "there is no snapshot: gpushim takes one only when a framework runs out of GPU memory");
  }
  std::string pickle = "\x80\x02";
  append_pickled(pickle, first);
  return pickle + '.';
}

}  // namespace gpushim
