#include "tests/sim/control.h"

#include "tests/sim/driver/scheduler.h"
#include "tests/sim/driver/script.h"

using namespace cudasim;

namespace {

uint64_t read_account(int ordinal, size_t Device::*account) {
  const std::lock_guard lock(driver_lock);
  return ordinal >= 0 && ordinal < script().devices ? device(ordinal).*account : 0;
}

}  // namespace

void cudasim_fault_next(int code) {
  const std::lock_guard lock(driver_lock);
  script().next_fault = static_cast<CUresult>(code);
}

uint64_t cudasim_device_bytes(int device) { return read_account(device, &Device::allocated); }

uint64_t cudasim_device_peak_bytes(int device) { return read_account(device, &Device::peak); }

uint64_t cudasim_pinned_bytes() {
  const std::lock_guard lock(driver_lock);
  return pinned_bytes;
}

uint64_t cudasim_reserved_bytes() {
  const std::lock_guard lock(driver_lock);
  return reserved_bytes;
}

void cudasim_seed(uint64_t seed) {
  const std::lock_guard lock(driver_lock);
  seed_scheduler(seed);
}

uint64_t cudasim_run(uint64_t count) {
  const std::lock_guard lock(driver_lock);
  return run_at_random(count);
}

uint64_t cudasim_queued() {
  const std::lock_guard lock(driver_lock);
  return queued_operations();
}
