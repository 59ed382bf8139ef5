// Chooses the cells that a full heap keeps. Offer it every Ref that is held anywhere, the most
// valuable first: each is kept, with all that it refers to, for as long as there is room.
#pragma once

#include <algorithm>
#include <functional>

#include "shim/trace/heap.h"

namespace gpushim::trace {

// It holds the heap's lock. As it ends, the cells that it has not kept become free.
class Collection {
 public:
  // No more is kept, so that collections are rare and the deepest stack finds room after one.
  static constexpr unsigned kMaxPercent = 80;

  // The heap must be full. What threads have pinned is kept first, but for graphs.
  explicit Collection(Heap& full);
  Collection(const Collection&) = delete;
  Collection& operator=(const Collection&) = delete;
  ~Collection();

  // From now on, what is offered is refused once this much of the heap is kept.
  void fill_to(unsigned percent);

  void keep(Ref ref);
  void keep(format::Stacks stacks) {
    keep(stacks.python);
    keep(stacks.native);
  }
  // One may take all the room, so offer them with the other graphs.
  void keep_pinned_graphs();
  // The busiest first.
  void keep_launch_sites();
  // Those whose files have been kept.
  void keep_notebook_cells();

  // For offering things in order: `in_order` visits those given to `rank`, the highest first.
  void rank(uint64_t value, uint32_t item);
  template <typename Visit>
  void in_order(Visit visit) {
    const std::span<uint64_t> items(heap_.ranked_, ranked_count_);
    ranked_count_ = 0;
    std::ranges::sort(items, std::greater());
    for (const uint64_t item : items) visit(static_cast<uint32_t>(item));
  }

 private:
  void offer(Ref ref, uint32_t limit);
  void mark(uint32_t index);
  void mark_what_they_refer_to();

  Heap& heap_;
  const Guard guard_;
  const uint32_t most_;
  uint32_t limit_ = most_;
  uint32_t unvisited_count_ = 0;
  uint32_t ranked_count_ = 0;
};

}  // namespace gpushim::trace
