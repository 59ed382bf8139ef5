#include "shim/trace/holdings.h"

#include <algorithm>

#include "shim/base/atomic.h"

namespace gpushim::trace {
namespace {

using format::Holding;
using format::MemorySample;

// About a millisecond.
constexpr uint32_t kFirstIntervalLog2 = 20;
constexpr uint32_t kLastIntervalLog2 = 63;

void save_once(Holding::Saved& saved, uint64_t serial, const format::Held& live) {
  if (saved.serial == serial) return;
  saved.held = live;
  store_release(saved.serial, serial);
}

void save_before_change(Holding& holding, const format::DeviceRecord& device) {
  save_once(holding.before_peak_passed, device.peak_serial, holding.live);
  save_once(holding.at_last_out_of_memory, device.out_of_memory.serial, holding.live);
}

// Returns false, and changes nothing, unless the two lie in one interval.
bool merge(MemorySample& earlier, const MemorySample& later, uint32_t interval_log2) {
  if (earlier.time >> interval_log2 != later.time >> interval_log2) return false;
  earlier = {later.time, later.live_bytes, std::min(earlier.lowest_bytes, later.lowest_bytes),
             std::max(earlier.highest_bytes, later.highest_bytes), later.by_owner};
  return true;
}

// Returns how many samples are left.
uint32_t thin(format::MemorySeriesRecord& series, uint32_t interval_log2) {
  uint32_t last = 0;
  for (size_t index = 1; index < series.samples.size(); ++index) {
    const MemorySample sample = series.samples[index];
    if (!merge(series.samples[last], sample, interval_log2)) series.samples[++last] = sample;
  }
  return last + 1;
}

}  // namespace

void add_block(Holding& holding, const format::DeviceRecord& device, uint64_t bytes) {
  save_before_change(holding, device);
  holding.live = {holding.live.bytes + bytes, holding.live.blocks + 1};
  holding.peak_bytes = std::max(holding.peak_bytes, holding.live.bytes);
  ++holding.allocations;
}

void remove_block(Holding& holding, const format::DeviceRecord& device, uint64_t bytes) {
  save_before_change(holding, device);
  holding.live = {holding.live.bytes - bytes, holding.live.blocks - 1};
}

void set_live_bytes(format::DeviceRecord& device, uint64_t bytes, format::Time time) {
  device.live_bytes = bytes;
  if (bytes <= device.peak_bytes) return;
  device.peak_bytes = bytes;
  device.peak_time = time;
  store_release(device.peak_serial, device.peak_serial + 1);
}

void add_sample(format::MemorySeriesRecord& series, const MemorySample& sample) {
  // The record is in a file, which another process can change.
  const auto capacity = static_cast<uint32_t>(series.samples.size());
  uint32_t count = std::min(load_relaxed(series.count), capacity);
  uint32_t interval_log2 =
      std::clamp(load_relaxed(series.interval_log2), kFirstIntervalLog2, kLastIntervalLog2);

  if (count != 0 && merge(series.samples[count - 1], sample, interval_log2)) return;
  while (count == capacity && interval_log2 < kLastIntervalLog2) {
    count = thin(series, ++interval_log2);
  }
  if (count == 0 ||
      (!merge(series.samples[count - 1], sample, interval_log2) && count < capacity)) {
    series.samples[count++] = sample;
  }
  series.interval_log2 = interval_log2;
  store_release(series.count, count);
}

}  // namespace gpushim::trace
