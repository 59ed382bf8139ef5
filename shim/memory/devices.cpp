#include "shim/memory/devices.h"

#include "shim/base/arena.h"
#include "shim/base/per_process.h"
#include "shim/memory/budget.h"
#include "shim/objects/contexts.h"
#include "shim/trace/trace.h"

namespace gpushim::memory {
namespace {

constexpr int32_t kMaxGpus = 256;
constexpr int32_t kLowestOrdinal = format::kAddressSpace;

GPUSHIM_PER_PROCESS std::array<Device*, kMaxGpus - kLowestOrdinal> devices{};

Device*& slot_of(int32_t ordinal) { return devices[ordinal - kLowestOrdinal]; }

Device* add(const format::DeviceRecord& facts) {
  const Guard guard(accounting_lock);
  if (Device* known = slot_of(facts.ordinal)) return known;
  auto* device = make_zeroed_forever<Device>();
  if (device == nullptr) return nullptr;
  device->ordinal = facts.ordinal;
  device->total_bytes = facts.total_bytes;
  device->id = trace::append(facts, trace::Urgency::kFatal);
  device->record =
      device->id != 0 ? trace::at<format::DeviceRecord>(device->id) : &device->untraced;

  // Too large for the stack, and guarded by the lock.
  static constinit format::MemorySeriesRecord empty_series{};
  empty_series.device = device->id;
  if (device->id != 0 && device->ordinal != format::kAddressSpace) {
    const format::Id series = trace::append(empty_series, trace::Urgency::kFatal);
    if (series != 0) device->series = trace::at<format::MemorySeriesRecord>(series);
  }
  store_release(slot_of(facts.ordinal), device);
  return device;
}

Device* find_apart(int32_t ordinal) {
  if (Device* known = load_acquire(slot_of(ordinal))) return known;
  format::DeviceRecord facts{};
  facts.ordinal = ordinal;
  return add(facts);
}

std::optional<uint64_t> ask_current_context() {
  const driver::RelaxedCapture relaxed;
  size_t free = 0;
  size_t total = 0;
  if (GPUSHIM_DRIVER(cuMemGetInfo_v2)(&free, &total) != CUDA_SUCCESS) return std::nullopt;
  return free;
}

std::optional<uint64_t> ask_driver(int32_t ordinal) {
  // A broken context would refuse, and PyTorch prints the driver's log of that as the program's.
  const auto can_answer = [&](const objects::Context& context) {
    return context.device == ordinal && load_relaxed(context.record->is_broken) == 0;
  };
  objects::Context* last = nullptr;
  if (can_answer(objects::current_context(last))) return ask_current_context();
  for (auto* context = objects::newest_context(); context != nullptr; context = context->older) {
    if (!can_answer(*context) || context->id == 0 || load_relaxed(context->is_destroyed)) {
      continue;
    }
    const driver::PushedContext pushed(context->handle);
    if (pushed.result() == CUDA_SUCCESS) return ask_current_context();
  }
  return std::nullopt;
}

}  // namespace

GPUSHIM_PER_PROCESS Lock accounting_lock;

Device* find_gpu(int32_t ordinal) {
  if (ordinal < 0 || ordinal >= kMaxGpus) return nullptr;
  if (Device* known = load_acquire(slot_of(ordinal))) return known;

  size_t total = 0;
  if (GPUSHIM_DRIVER(cuDeviceTotalMem_v2)(&total, ordinal) != CUDA_SUCCESS) return nullptr;
  int is_integrated = 0;
  GPUSHIM_DRIVER(cuDeviceGetAttribute)(&is_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, ordinal);
  std::array<char, 128> name{};
  GPUSHIM_DRIVER(cuDeviceGetName)(name.data(), name.size() - 1, ordinal);

  format::DeviceRecord facts{};
  facts.ordinal = ordinal;
  facts.shares_host_memory = is_integrated;
  facts.name = trace::text(name.data(), trace::Urgency::kError);
  facts.total_bytes = total;
  return add(facts);
}

Device* pinned_host() { return find_apart(format::kPinnedHost); }
Device* address_space() { return find_apart(format::kAddressSpace); }

std::optional<uint64_t> read_free_bytes(Device& device) {
  const std::optional<uint64_t> free = ask_driver(device.ordinal);
  if (free) note_reading(device, *free);
  return free;
}

void note_reading(Device& device, uint64_t free_bytes) {
  const Guard guard(accounting_lock);
  // Allocations read the time without the lock, to see whether another reading is due.
  store_relaxed(device.reading.time, platform::now());
  device.reading.free_bytes = free_bytes;
  device.reading.live_bytes = device.live_bytes;
  device.record->last_reading = device.reading;
  if (device.record->first_reading.time == 0) device.record->first_reading = device.reading;
}

std::optional<uint64_t> estimate_free_bytes(Device& device) {
  if (const std::optional<uint64_t> free = read_free_bytes(device)) return free;
  const Guard guard(accounting_lock);
  const format::MemoryReading& last = device.reading;
  if (last.time == 0) return std::nullopt;
  return saturating_sub(last.free_bytes + last.live_bytes, device.live_bytes);
}

void note_new_context(int32_t ordinal) {
  if (Device* device = find_gpu(ordinal)) read_free_bytes(*device);
}

}  // namespace gpushim::memory
