// The accounting of each device, and what the driver says of its memory.
#pragma once

#include <optional>

#include "shim/base/lock.h"
#include "shim/format/memory.h"

namespace gpushim::memory {

// Guards all the accounting, and its records in the trace. It is never held over a driver call.
extern Lock accounting_lock;

// The policy reads these and never the trace, which may be full, or truncated from outside.
struct Device {
  // Or format::kPinnedHost, or format::kAddressSpace.
  int32_t ordinal;
  // Zero if the trace had no room.
  format::Id id;
  uint64_t total_bytes;
  uint64_t live_bytes;
  // Admitted, and not yet answered by the driver.
  uint64_t pending_bytes;
  // Only ever rises, so it tells what was allocated since a reading was begun.
  uint64_t allocated_bytes;
  format::MemoryReading reading;

  format::DeviceRecord* record;
  format::MemorySeriesRecord* series;
  std::array<format::Id, format::kOwnersInSeries> owners_in_series;
  format::DeviceRecord untraced;

  bool is_gpu() const { return ordinal >= 0; }
};

// Null if the driver has no such device.
Device* find_gpu(int32_t ordinal);
// Null only if the host has no memory for the accounting.
Device* pinned_host();
Device* address_space();

// Asks the driver what is free, before any limit or headroom, and notes the answer. Nothing if the
// device has no working context.
std::optional<uint64_t> read_free_bytes(Device& device);
void note_reading(Device& device, uint64_t free_bytes);
// A fresh reading, or else the last one less what the process has taken since.
std::optional<uint64_t> estimate_free_bytes(Device& device);

// Reads what the context left free. The first such reading is kept.
void note_new_context(int32_t ordinal);

}  // namespace gpushim::memory
