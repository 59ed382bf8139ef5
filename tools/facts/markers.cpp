#include "tools/facts/markers.h"

#include <algorithm>
#include <map>
#include <set>

namespace gpushim {
namespace {

using format::EventRecord;

// Some operations on one stream, which tell whether another is sure to have entered it after any.
// Calls on two threads that overlap in time may have entered it in either order.
class Predecessors {
 public:
  void add(const EventRecord& event) {
    if (event.left == 0) return;
    lowest_left_ = std::min(lowest_left_, event.left);
    threads_.insert(event.thread);
  }

  bool precede(const EventRecord& later) const {
    return lowest_left_ < later.entered || threads_.contains(later.thread);
  }

 private:
  format::Epoch lowest_left_ = UINT64_MAX;
  std::set<uint32_t> threads_;
};

struct StreamState {
  Predecessors marked;
  Predecessors kept_back;
};

}  // namespace

void remove_kept_back(const Trace& trace, std::vector<const EventRecord*>& unfinished) {
  std::map<uint64_t, StreamState> streams;
  std::vector<const EventRecord*> begun;
  for (const EventRecord* event : unfinished) {
    const format::StreamRecord* stream = trace.stream(event->stream);
    if (stream == nullptr || stream->marker_is_final == 0) {
      begun.push_back(event);
      continue;
    }
    StreamState& state = streams[event->stream];
    // A launch may overlap the kernel before it, but not one that never began.
    const bool overlaps = (event->flags & format::kOverlapsPrevious) != 0;
    if ((overlaps ? state.kept_back : state.marked).precede(*event)) {
      state.kept_back.add(*event);
    } else {
      begun.push_back(event);
    }
    if ((event->flags & format::kMarked) != 0) state.marked.add(*event);
  }
  unfinished = std::move(begun);
}

}  // namespace gpushim
