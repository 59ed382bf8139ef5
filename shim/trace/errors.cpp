#include "shim/trace/errors.h"

#include <atomic>

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/format/process.h"
#include "shim/trace/trace.h"

namespace gpushim::trace {
namespace {

using format::ErrorRecord;
using format::Failure;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<ErrorRecord*> errors;
GPUSHIM_PER_PROCESS bool is_fault_claimed = false;

uint64_t key_for(Id entry_point, int32_t code) {
  return uint64_t{entry_point} << 32 | static_cast<uint32_t>(code);
}

}  // namespace

bool has_error(Id entry_point, int32_t code) {
  const Guard guard(lock);
  return errors.find(key_for(entry_point, code)) != nullptr;
}

void add_error(Id entry_point, int32_t code, const Failure& failure) {
  const Guard guard(lock);
  if (ErrorRecord* error = errors.get(key_for(entry_point, code))) {
    const uint64_t count = error->count + 1;
    // A live reader that still sees the count before last must not see this overwrite its failure.
    std::atomic_thread_fence(std::memory_order_release);
    error->latest[count % 2] = failure;
    store_release(error->count, count);
    return;
  }
  const Id id = append(ErrorRecord{entry_point, code, 1, failure, {failure, failure}},
                       failure.kind != format::EventKind{} ? Urgency::kFatal : Urgency::kError);
  if (id != 0) errors.set(key_for(entry_point, code), at<ErrorRecord>(id));
}

void add_next_allocation(Id entry_point, int32_t code, format::Time failed, uint64_t bytes,
                         format::Stacks stacks) {
  const Guard guard(lock);
  ErrorRecord* error = errors.get(key_for(entry_point, code));
  if (error == nullptr) return;
  for (Failure* failure : {&error->first, &error->latest[error->count % 2]}) {
    if (failure->time != failed) continue;
    failure->next_allocation_bytes = bytes;
    failure->next_allocation_stacks = stacks;
    store_release(failure->next_allocation, platform::now());
  }
}

bool claim_fault() { return !atomic_exchange(is_fault_claimed, true); }
bool has_fault() { return load_acquire(is_fault_claimed); }
void release_fault() { store_release(is_fault_claimed, false); }

Failure& add_fault(Id entry_point, int32_t code, const Failure& failure) {
  const format::FaultRecord fault{entry_point, code, failure};
  const bool has_room = append(fault, Urgency::kFatal) != 0;
  format::FaultRecord& last = all<format::FaultRecord>().back();
  if (!has_room) last = fault;
  return last.failure;
}

uint64_t calls_so_far(Id entry_point) {
  const auto counters = all<format::CallCountRecord>();
  const uint32_t row = format::call_count_row_size(table(Section::kEntryPoints).capacity);
  uint64_t calls = 0;
  for (size_t index = entry_point - 1; index < counters.size(); index += row) {
    calls += load_relaxed(counters[index].calls);
  }
  return calls;
}

}  // namespace gpushim::trace
