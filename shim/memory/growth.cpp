#include "shim/memory/growth.h"

#include <algorithm>
#include <cstdlib>

#include "shim/base/settings.h"
#include "shim/memory/admission.h"
#include "shim/memory/back_off.h"
#include "shim/trace/process.h"
#include "shim/trace/trace.h"

namespace gpushim::memory {
namespace {

// A framework may read its settings before the trace has begun, so notes wait for its first block.
enum class Settled : uint8_t { kUnseen, kByUser, kByShim };
constinit Settled tensorflow = Settled::kUnseen;
constinit Settled xla = Settled::kUnseen;
// The C library never frees a variable's value.
constinit const char* overridden_value = nullptr;

bool is_any_of(const char* value, std::initializer_list<std::string_view> words) {
  return value != nullptr && std::ranges::find(words, value) != words.end();
}

// For a framework that the shim could not step into, such as a JAX from before plugins.
bool is_grab(const Block& block, Pool pool) {
  const uint64_t small = small_region(reported_total(*block.device, block.device->total_bytes));
  if (block.bytes <= small || block.holder.owner == 0 ||
      (pool == Pool::kXla &&
       is_any_of(std::getenv("XLA_PYTHON_CLIENT_PREALLOCATE"), {"false", "False", "0"}))) {
    return false;
  }
  const Guard guard(accounting_lock);
  const format::Holding& held = trace::at<format::MemoryOwnerRecord>(block.holder.owner)->holding;
  // A region that strict growth has cut down is no grab.
  return held.peak_bytes - block.bytes <= small && block.device->record->refused_by_strict == 0;
}

}  // namespace

bool is_growth_enforced() {
  return settings.disable == 0 &&
         (settings.growth == format::Growth::kOn || settings.growth == format::Growth::kStrict);
}

const char* impose_on_tensorflow(const char* chosen) {
  if (!is_growth_enforced()) return chosen;
  const bool is_left_alone =
      is_any_of(chosen, {"true"}) ||
      is_any_of(std::getenv("TF_GPU_ALLOCATOR"), {"cuda_malloc", "cuda_malloc_async"});
  store_relaxed(overridden_value, chosen);
  store_release(tensorflow, is_left_alone ? Settled::kByUser : Settled::kByShim);
  return is_left_alone ? chosen : "true";
}

void note_xla_client(bool was_made_to_grow) {
  store_release(xla, was_made_to_grow ? Settled::kByShim : Settled::kByUser);
}

void note_grown_pool(std::string_view owner) {
  trace::add_note({format::NoteKind::kGrownPool, owner});
}

void note_pool_block(const Block& block, Pool pool) {
  if (pool == Pool::kNone || !block.device->is_gpu()) return;
  const Settled settled = load_acquire(pool == Pool::kXla ? xla : tensorflow);
  if (settled == Settled::kByShim && pool == Pool::kXla) {
    note_grown_pool(format::kXla);
  } else if (settled == Settled::kByShim) {
    note_grown_pool(format::kTensorFlow);
    const char* before = load_relaxed(overridden_value);
    trace::add_note({format::NoteKind::kChangedVariable, kTensorFlowGrowthVariable, "true",
                     before != nullptr ? before : "", before != nullptr});
  } else if (settled == Settled::kUnseen && is_growth_enforced() && is_grab(block, pool)) {
    const Guard guard(accounting_lock);
    if (auto* site = record_of(block.holder.site)) site->grabbed_bytes = block.bytes;
  }
}

}  // namespace gpushim::memory
