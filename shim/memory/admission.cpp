#include "shim/memory/admission.h"

#include "shim/base/settings.h"
#include "shim/memory/budget.h"
#include "shim/memory/pools.h"

namespace gpushim::memory {
namespace {

using format::Refusal;

// How long a request waits for other threads' requests to be answered, if they decide its fate.
constexpr uint64_t kLongestWait = 2'000'000'000;

Budget budget_of(const Device& device) {
  if (!device.is_gpu()) return {};
  const bool may_use_headroom = handles_being_created != 0;
  return {settings.limit.of(device.total_bytes),
          may_use_headroom ? 0 : settings.headroom.of(device.total_bytes), 0, std::nullopt};
}

uint64_t allocated_so_far(const Device& device) {
  const Guard guard(accounting_lock);
  return device.allocated_bytes;
}

}  // namespace

Refusal admit(Device& device, uint64_t bytes, std::optional<CUmemoryPool> pool) {
  Budget settled = budget_of(device);
  format::Time deadline = 0;
  for (unsigned attempt = 0;; platform::back_off(attempt += 32)) {
    uint64_t allocated_before = 0;
    if (settled.headroom != 0) {
      allocated_before = allocated_so_far(device);
      settled.free = estimate_free_bytes(device);
      if (pool && settled.free) {
        // What the pool serves from its cache takes nothing from the device.
        const uint64_t cached = cached_in_pool(device, *pool);
        settled.free = bytes <= cached ? std::nullopt : std::optional(*settled.free + cached);
      }
    }

    const Guard guard(accounting_lock);
    settled.held = device.live_bytes;
    if (const Refusal refusal = settled.judge(bytes); refusal != Refusal::kNone) return refusal;

    // Other threads' requests may yet succeed, and the reading may have been taken without them.
    Budget at_worst = settled;
    at_worst.held += device.pending_bytes;
    if (settled.free) {
      at_worst.headroom += device.pending_bytes + (device.allocated_bytes - allocated_before);
    }
    const Refusal refusal = at_worst.judge(bytes);
    if (refusal == Refusal::kNone) {
      device.pending_bytes += bytes;
      return refusal;
    }
    if (deadline == 0) deadline = platform::now() + kLongestWait;
    if (platform::now() > deadline) return refusal;
  }
}

void withdraw(Device& device, uint64_t bytes) {
  const Guard guard(accounting_lock);
  device.pending_bytes -= bytes;
}

void count_refusal(Device& device, Refusal refusal) {
  format::DeviceRecord& record = *device.record;
  atomic_add(refusal == Refusal::kLimit      ? record.refused_by_limit
             : refusal == Refusal::kHeadroom ? record.refused_by_headroom
                                             : record.refused_by_strict,
             1);
}

uint64_t reported_free(Device& device, uint64_t free_bytes) {
  Budget budget = budget_of(device);
  const Guard guard(accounting_lock);
  budget.held = device.live_bytes;
  budget.free = free_bytes;
  return budget.reported_free();
}

uint64_t reported_total(const Device& device, uint64_t total_bytes) {
  return budget_of(device).reported_total(total_bytes);
}

}  // namespace gpushim::memory
