// The ring of recent events. Each thread fills a chunk of its own.
#pragma once

#include <atomic>

#include "shim/base/atomic.h"
#include "shim/format/work.h"

namespace gpushim::trace {

class RingCursor {
 public:
  // The event holds stale bytes. Write every field, then call `publish`.
  format::EventRecord& next() {
    if (next_ == end_) [[unlikely]] {
      claim_chunk_rarely();
    }
    return *next_++;
  }

  // Only this thread writes the count. On x86 a plain increment is one instruction, and as good.
  void publish() {
#ifdef __x86_64__
    std::atomic_signal_fence(std::memory_order_release);
    ++chunk_->count;
#else
    store_release(chunk_->count, chunk_->count + 1);
#endif
  }

  // Lets the ring have the thread's chunk again.
  void release_chunk();

 private:
  void claim_chunk();
  // So that callers save their registers only around it, while claim_chunk is compiled for speed.
  [[gnu::cold]] void claim_chunk_rarely();

  format::EventRecord* next_;
  format::EventRecord* end_;
  format::ChunkRecord* chunk_;
  // Where events go when the ring has no chunk to give.
  format::ChunkRecord nowhere_;
  format::EventRecord discarded_;
};

bool open_ring();

// Stops new events from overwriting old ones, so that the launches before a fault outlive its
// echoes.
void freeze_ring();
void thaw_ring();

}  // namespace gpushim::trace
