#include "shim/trace/ring.h"

#include <algorithm>
#include <atomic>

#include "shim/base/arena.h"
#include "shim/base/per_process.h"
#include "shim/trace/progress.h"
#include "shim/trace/trace.h"

namespace gpushim::trace {
namespace {

using format::ChunkRecord;
using format::EventKind;
using format::EventRecord;
using format::kEventsPerChunk;

GPUSHIM_PER_PROCESS uint64_t claims = 0;
GPUSHIM_PER_PROCESS bool* is_being_filled = nullptr;
GPUSHIM_PER_PROCESS bool is_frozen = false;

void note_lost(const EventRecord& event) {
  if (event.stream == 0) {
    const bool has_context = event.context - 1 < all<format::ContextRecord>().size();
    if (!has_context ||
        event.left >= load_relaxed(at<format::ContextRecord>(event.context)->finished_before)) {
      count_dropped(Section::kEvents);
    }
    return;
  }
  format::StreamRecord& stream = *at<format::StreamRecord>(stream_slot(event.stream));
  if (load_relaxed(stream.serial) == event.stream) fetch_max(stream.newest_lost, event.left);
}

// One thread wrote the chunk, so of a run on one stream the last is the newest.
void note_lost(std::span<const EventRecord> events) {
  for (auto event = events.rbegin(); event != events.rend();) {
    const bool is_work = event->kind <= EventKind::kFill && event->result == 0 &&
                         (event->flags & format::kBlocksHost) == 0;
    if (is_work) note_lost(*event);
    const uint64_t stream = (event++)->stream;
    if (!is_work || stream == 0) continue;
    event = std::find_if(event, events.rend(),
                         [&](const EventRecord& older) { return older.stream != stream; });
  }
}

}  // namespace

bool open_ring() {
  is_being_filled = make_zeroed_forever<bool>(table(Section::kChunks).capacity);
  return is_being_filled != nullptr;
}

void freeze_ring() { store_relaxed(is_frozen, true); }
void thaw_ring() { store_relaxed(is_frozen, false); }

void RingCursor::release_chunk() {
  if (chunk_ != nullptr && chunk_ != &nowhere_) {
    store_release(is_being_filled[chunk_ - at<ChunkRecord>(1)], false);
  }
  chunk_ = nullptr;
  next_ = end_ = nullptr;
}

void RingCursor::claim_chunk_rarely() { claim_chunk(); }

[[gnu::noinline, gnu::hot]] void RingCursor::claim_chunk() {
  release_chunk();
  const uint32_t chunks = table(Section::kChunks).capacity;
  for (uint32_t attempt = 0; attempt < chunks; ++attempt) {
    const uint64_t claim = atomic_add(claims, 1);
    if (claim > chunks && load_relaxed(is_frozen)) break;
    const auto index = static_cast<uint32_t>((claim - 1) % chunks);
    if (atomic_exchange(is_being_filled[index], true)) continue;

    chunk_ = at<ChunkRecord>(index + 1);
    next_ = at<EventRecord>(index * kEventsPerChunk + 1);
    end_ = next_ + kEventsPerChunk;
    const bool is_new = chunk_->claim == 0;
    note_lost({next_, std::min(chunk_->count, kEventsPerChunk)});
    store_release(chunk_->count, 0);
    store_release(chunk_->claim, claim);
    // Neither a kill nor a live reader must find new bytes under the old count.
    std::atomic_thread_fence(std::memory_order_release);
    if (is_new) {
      raise_count(Section::kChunks, index + 1);
      raise_count(Section::kEvents, (index + 1) * kEventsPerChunk);
    }
    return;
  }
  if (!load_relaxed(is_frozen)) count_dropped(Section::kEvents);
  chunk_ = &nowhere_;
  next_ = &discarded_;
  end_ = next_ + 1;
}

}  // namespace gpushim::trace
