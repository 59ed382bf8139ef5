// The epoch, which orders calls between threads: see format/work.h.
#pragma once

#include "shim/format/work.h"
#include "shim/trace/trace.h"

namespace gpushim::trace {

// Every launch reads it, so it shares its cache line with nothing that is written.
struct alignas(64) EpochCounter {
  format::Epoch value;
};
#pragma GCC visibility push(hidden)
extern EpochCounter epoch_counter;
#pragma GCC visibility pop

inline format::Epoch epoch() { return load_acquire(epoch_counter.value); }

// The result is above the `left` of every call that has returned, and of none that has not.
inline format::Epoch raise_epoch() { return atomic_add(epoch_counter.value, 1); }

inline Id stream_slot(uint64_t serial) {
  return static_cast<Id>((serial - 1) % table(Section::kStreams).capacity + 1);
}

}  // namespace gpushim::trace
