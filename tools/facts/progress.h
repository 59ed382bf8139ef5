// Which queued work the GPU is proven to have finished. shim/format/work.h defines the proofs.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "tools/trace/trace.h"

namespace gpushim {

// Starts from the contexts' and streams' watermarks, and follows stream waits and the order of the
// legacy default stream until nothing more follows. Takes O(n log n) for n events.
class Progress {
 public:
  explicit Progress(const Trace& trace);

  bool is_finished(const format::EventRecord& event) const {
    return finished_[&event - trace_.events.data()];
  }
  // Every operation on the stream with `left` below this has finished.
  format::Epoch finished_before(const format::StreamRecord& stream) const;

 private:
  // Events that finish in the order of their `left`, as a watermark rises.
  struct Queue {
    // Highest `left` first, so that the next to finish is at the back.
    std::vector<const format::EventRecord*> waiting;
    format::Epoch finished_before = 0;
  };
  // A context's legacy default stream, or else all the streams that are ordered with it.
  using Side = std::pair<format::Id, bool>;

  void enqueue(const format::EventRecord& event);
  void finish(const format::EventRecord& event);
  void raise(Queue& queue, format::Epoch epoch);
  void reach(const format::StreamRecord& stream, format::Epoch entered);
  void follow(const format::EventRecord& event);
  format::Epoch context_watermark(format::Id context) const;

  const Trace& trace_;
  std::vector<bool> finished_;
  std::map<const format::StreamRecord*, Queue> streams_;
  std::map<Side, Queue> sides_;
  // Finished, with consequences yet to be drawn.
  std::vector<const format::EventRecord*> unfollowed_;
};

// A launch, a graph's launch, a copy or a fill.
inline bool is_operation(format::EventKind kind) {
  return kind >= format::EventKind::kLaunch && kind <= format::EventKind::kFill;
}

}  // namespace gpushim
