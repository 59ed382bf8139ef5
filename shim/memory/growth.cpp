#include "shim/memory/growth.h"

#include <cstdlib>

#include "shim/base/settings.h"
#include "shim/memory/admission.h"
#include "shim/memory/back_off.h"
#include "shim/memory/growth_switches.h"
#include "shim/trace/process.h"
#include "shim/trace/trace.h"

namespace gpushim::memory {

void insist_on_growth(format::Id native_stack) {
  if (settings.growth == format::Growth::kOff || owner_of(native_stack).pool != Pool::kTensorFlow) {
    return;
  }
  const GrowthSwitch& row = kTensorFlowGrowth;
  const char* value = std::getenv(row.variable);
  if (row.is_on(value)) return;
  trace::add_note({format::NoteKind::kChangedVariable, row.variable, row.value,
                   value != nullptr ? value : "", value != nullptr});
  switch_on(row);
}

void note_if_grab(const Block& block, Pool pool) {
  if (pool == Pool::kNone || settings.growth == format::Growth::kOff || block.holder.site == 0 ||
      !block.device->is_gpu()) {
    return;
  }
  const uint64_t capacity = reported_total(*block.device, block.device->total_bytes);
  // With the switch on, a large first region is there for a large first array.
  const GrowthSwitch& row = pool == Pool::kXla ? kXlaGrowth : kTensorFlowGrowth;
  if (block.bytes <= small_region(capacity) || row.is_on(std::getenv(row.variable))) return;
  const Guard guard(accounting_lock);
  const format::Holding& held = trace::at<format::MemoryOwnerRecord>(block.holder.owner)->holding;
  const bool is_first_region = held.peak_bytes - block.bytes <= small_region(capacity);
  // A region that strict growth has cut down is no grab.
  if (is_first_region && block.device->record->refused_by_strict == 0) {
    trace::at<format::MemorySiteRecord>(block.holder.site)->grabbed_bytes = block.bytes;
  }
}

}  // namespace gpushim::memory
