// What a thread has worked out about launches that it has made before, so that a repeat costs one
// lookup instead of one each for the kernel, the stream and the site.
#pragma once

#include <atomic>

#include "shim/objects/streams.h"
#include "shim/trace/heap.h"

namespace gpushim::objects {

// Rises whenever a kernel's or a stream's handle may have changed its meaning, a capture begins,
// or the heap is collected.
#pragma GCC visibility push(hidden)
extern uint32_t known_launches_version;
#pragma GCC visibility pop
inline void outdate_known_launches() { atomic_add(known_launches_version, 1); }

struct LaunchKey {
  CUfunction function;
  // Null is the legacy stream.
  CUstream stream;
  // The Python stack's fingerprint, plus the native stack.
  uint64_t stacks;

  bool operator==(const LaunchKey&) const = default;
};

struct alignas(64) KnownLaunch {
  LaunchKey key;
  format::Stacks stacks;
  // Null in an empty slot.
  Stream* stream;
  format::LaunchSiteCell* site;
  // The kernel has had a grid at least this large.
  uint32_t largest_grid;
  uint32_t version;
  trace::Ref kernel;
  // The stream's. The largest trace has fewer contexts than this can number.
  uint16_t context;
  // The stream is a default or a blocking one.
  bool is_ordered;
};
static_assert(sizeof(KnownLaunch) == 64);

// Not a HandleTable, which takes twice the instructions.
class KnownLaunches {
 public:
  // Call first, on one that is all zero bytes. Returns false if there is no memory.
  bool open();

  // Pins the launch's site, and with it the kernel and the stacks.
  [[gnu::always_inline]] const KnownLaunch* find(const LaunchKey& key, trace::Pins& pins) const {
    const KnownLaunch& known = slot_for(key);
    store_relaxed(pins.site, known.site);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return known.version == load_relaxed(known_launches_version) ? &known : nullptr;
  }

  void prefetch(const LaunchKey& key) const { __builtin_prefetch(first_slot(key)); }

  void add(const KnownLaunch& launch);

 private:
  [[gnu::always_inline]] KnownLaunch* first_slot(const LaunchKey& key) const {
    const uint64_t sum = key_of(key.function) + 8 * key_of(key.stream) + key.stacks;
    // Only the top bytes of a product depend on all of the sum.
    return slot_at(__builtin_bswap64(sum * kGoldenRatio));
  }

  // Its own, or else an empty one.
  [[gnu::always_inline]] KnownLaunch& slot_for(const LaunchKey& key) const {
    KnownLaunch* slot = first_slot(key);
    while (slot->key != key) [[unlikely]] {
        if (slot->stream == nullptr) break;
        slot = slot_at(reinterpret_cast<char*>(slot + 1) - slots_);
      }
    return *slot;
  }

  KnownLaunch* slot_at(uint64_t offset) const {
    return reinterpret_cast<KnownLaunch*>(slots_ + (offset & last_offset_));
  }

  bool start_again(size_t capacity);

  char* slots_;
  uint64_t last_offset_;
  size_t capacity_;
  size_t size_;
  // How many were added since all before them went out of date, which `era_` tells.
  size_t current_;
  uint64_t era_;
};

}  // namespace gpushim::objects
