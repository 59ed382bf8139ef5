#include "shim/memory/shortage.h"

#include "shim/memory/admission.h"
#include "shim/memory/budget.h"
#include "shim/memory/host.h"
#include "shim/memory/other_users.h"
#include "shim/memory/pools.h"
#include "shim/objects/contexts.h"

namespace gpushim::memory {
namespace {

using format::Refusal;

// Where the thread has met a shortage since it began to create a handle.
constinit thread_local Device* met_on = nullptr;

// Contexts and code alone take far less than this share of a card.
bool is_much_unaccounted_for(const Device& device, uint64_t free_bytes, uint64_t cached_bytes) {
  const Guard guard(books_lock);
  const uint64_t known = free_bytes + cached_bytes + device.live_bytes;
  return less_or_zero(device.total_bytes, known) > device.total_bytes / 5;
}

// Returns what is free just now, if anything can tell.
std::optional<uint64_t> examine_card(Device& device, format::Shortage& shortage) {
  const std::optional<uint64_t> free = read_free_bytes(device);
  // A broken context answers nothing. Any other device without an answer has no context at all.
  const bool is_broken = !free && load_relaxed(device.reading.time) != 0;
  if (free) shortage.cached_bytes = cached_on_device(device);
  if (is_broken || shortage.refusal == Refusal::kLimit ||
      !is_much_unaccounted_for(device, free.value_or(0), shortage.cached_bytes)) {
    return free;
  }
  const CardUsers users = find_card_users(device);
  shortage.users = users.largest;
  return free ? free : users.free_bytes;
}

}  // namespace

void note_shortage(Device* device, Refusal refusal) {
  if (device == nullptr) return;
  if (device->is_gpu()) met_on = device;
  format::Shortage shortage{};
  shortage.refusal = refusal;
  const platform::HostMemory host = platform::host_memory();
  shortage.host_total_bytes = host.total_bytes;
  shortage.host_available_bytes = host.available_bytes;
  const auto free = device->is_gpu() ? examine_card(*device, shortage) : std::nullopt;

  const Guard guard(books_lock);
  shortage.time = platform::now();
  shortage.live_bytes = device->live_bytes;
  shortage.reading =
      free ? format::MemoryReading{shortage.time, *free, device->live_bytes} : device->reading;
  format::Shortage& recorded = device->record->shortage;
  shortage.serial = recorded.serial;
  recorded = shortage;
  store_release(recorded.serial, shortage.serial + 1);
}

HandleCreation::HandleCreation() {
  if (handles_being_created++ == 0) met_on = nullptr;
}

HandleCreation::~HandleCreation() { --handles_being_created; }

void HandleCreation::failed() const {
  // A library frees what it had taken before it gives up, so the state at its error says more.
  if (met_on != nullptr) {
    const Guard guard(books_lock);
    format::Shortage& shortage = met_on->record->shortage;
    const format::Time now = platform::now();
    if (shortage.reading.time == shortage.time) shortage.reading.time = now;
    shortage.time = now;
    return;
  }
  objects::Context* last = nullptr;
  note_shortage(find_gpu(objects::current_context(last).device));
}

}  // namespace gpushim::memory
