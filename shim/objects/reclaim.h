// Makes room in the trace's heap, by letting go of what matters least.
#pragma once

#include <atomic>

#include "shim/trace/heap.h"

namespace gpushim::objects {

// Only other threads that fill the heap as fast as it is emptied could use these up.
inline constexpr int kAttemptsToFindRoom = 16;

// Does nothing unless the heap is full. Hold no lock.
void reclaim();

// Runs `record`, which finds or adds cells and pins what it needs of them, until no collection can
// have passed in between. Returns false if one always did. Hold no lock.
template <typename Record>
bool with_room(Record record) {
  for (int attempt = 0; attempt < kAttemptsToFindRoom; ++attempt) {
    const uint32_t version = trace::heap.version();
    if (!trace::Heap::is_full(version)) {
      record();
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (trace::heap.version() == version) return true;
    }
    reclaim();
  }
  return false;
}

}  // namespace gpushim::objects
