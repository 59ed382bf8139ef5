#include "shim/memory/strict.h"

#include "shim/memory/admission.h"
#include "shim/memory/back_off.h"
#include "shim/memory/growth.h"
#include "shim/memory/pool_allocator.h"
#include "shim/trace/process.h"

namespace gpushim::memory {
namespace {

using Pass = AllocatorCall::Pass;

constinit thread_local BackOff back_off{};

}  // namespace

bool is_refused_as_oversized(const Device& device, uint64_t bytes) {
  const uint64_t capacity = reported_total(device, device.total_bytes);
  const auto call = bytes > small_region(capacity) ? find_allocator_call() : AllocatorCall{};
  if (!call.owner.empty() && !call.always_backs_off) {
    trace::add_note({format::NoteKind::kPoolNotKnownToRetry, call.owner});
  }
  if (call.pass == Pass::kUnknown || !call.always_backs_off) {
    back_off = {};
    return false;
  }
  std::unique_lock guard(accounting_lock);
  const uint64_t held = device.live_bytes;
  guard.unlock();
  const bool is_refused =
      back_off.refuses({bytes, held, capacity, call.pass == Pass::kRetry, platform::now()});
  if (is_refused) note_grown_pool(call.owner);
  return is_refused;
}

}  // namespace gpushim::memory
