#include "shim/memory/sites.h"

#include <atomic>

#include "shim/base/arena.h"
#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/memory/devices.h"
#include "shim/trace/trace.h"

namespace gpushim::memory {
namespace {

using format::Id;
using format::MemorySiteRecord;
using format::Section;

// What a record is worth keeping for. The least goes first.
struct Worth {
  bool matters;
  uint64_t bytes;
  uint32_t recency;
  Id id;
  auto operator<=>(const Worth&) const = default;
};

struct Slot {
  uint64_t key;
  // Zero while the record is free.
  uint32_t serial;
};

GPUSHIM_PER_PROCESS HandleTable<Id> ids;
GPUSHIM_PER_PROCESS Slot* slots = nullptr;
GPUSHIM_PER_PROCESS uint32_t last_serial = 0;
// The first `free_count` of these are of records that are free again.
GPUSHIM_PER_PROCESS Worth* ranking = nullptr;
GPUSHIM_PER_PROCESS uint32_t free_count = 0;

Worth worth_of(Id id) {
  // A site that holds nothing now may yet be what explains the peak, or a failure.
  constexpr uint64_t kTellingShare = 256;
  const MemorySiteRecord& site = *trace::at<MemorySiteRecord>(id);
  const auto devices = trace::all<format::DeviceRecord>();
  if (site.device - 1 >= devices.size()) return {false, 0, 0, id};
  const format::DeviceRecord& device = devices[site.device - 1];
  const format::Holding& held = site.holding;
  const uint64_t before =
      std::max(held.at_peak(device).bytes,
               device.out_of_memory.serial != 0 ? held.at_out_of_memory(device).bytes : 0);
  return {held.live.blocks != 0 || before > device.peak_bytes / kTellingShare ||
              site.grabbed_bytes != 0,
          std::max(held.live.bytes, before), slots[id - 1].serial - last_serial - 1, id};
}

// Many at once, so that the cost of ranking them is spread.
void free_least_worth(uint32_t capacity) {
  const std::span all(ranking, capacity);
  for (Id id = 1; id <= capacity; ++id) all[id - 1] = worth_of(id);
  // Those that matter go only when nearly all do.
  const size_t idle = std::ranges::count(all, false, &Worth::matters);
  free_count = std::clamp<size_t>(idle, capacity / 64 + 1, capacity / 4 + 1);
  std::ranges::nth_element(all, all.begin() + free_count);
  for (const Worth& each : all.first(free_count)) {
    store_release(trace::at<MemorySiteRecord>(each.id)->device, 0);
    ids.take(slots[each.id - 1].key);
    slots[each.id - 1] = {};
    trace::count_dropped(Section::kMemorySites);
  }
}

// Zero if there is no memory.
Id take_record() {
  const trace::Table& table = trace::table(Section::kMemorySites);
  if (slots == nullptr) slots = make_zeroed_forever<Slot>(table.capacity);
  if (ranking == nullptr) ranking = make_zeroed_forever<Worth>(table.capacity);
  if (slots == nullptr || ranking == nullptr) return 0;
  if (table.count < table.capacity) return table.count + 1;
  if (free_count == 0) free_least_worth(table.capacity);
  return ranking[--free_count].id;
}

}  // namespace

Site find_site(const MemorySiteRecord& fresh) {
  const uint64_t key =
      hash_bytes({reinterpret_cast<const char*>(&fresh), offsetof(MemorySiteRecord, thread)});
  const Guard guard(accounting_lock);
  if (const Id known = ids.get(key)) return {known, slots[known - 1].serial};
  const Id id = take_record();
  if (id == 0) return {};

  MemorySiteRecord& record = *trace::at<MemorySiteRecord>(id);
  MemorySiteRecord unpublished = fresh;
  unpublished.device = 0;
  std::atomic_thread_fence(std::memory_order_release);
  record = unpublished;
  store_release(record.device, fresh.device);
  trace::raise_count(Section::kMemorySites, id);
  last_serial = std::max(last_serial + 1, 1U);
  slots[id - 1] = {key, last_serial};
  ids.set(key, id);
  return {id, last_serial};
}

MemorySiteRecord* record_of(Site site) {
  const bool is_current = site.id != 0 && slots[site.id - 1].serial == site.serial;
  return is_current ? trace::at<MemorySiteRecord>(site.id) : nullptr;
}

}  // namespace gpushim::memory
