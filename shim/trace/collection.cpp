#include "shim/trace/collection.h"

namespace gpushim::trace {
namespace {

using format::Cell;

// A launch writes its pin and then checks that its caches are current, with no fence between, since
// a fence would cost more than the rest of it. Those caches are out of date by now, so it is enough
// to let writes that were already made arrive. That takes a processor well under a microsecond.
void wait_for_pins() {
  constexpr format::Time kAmple = 100'000;
  for (const format::Time start = platform::now(); platform::now() - start < kAmple;) {
    platform::back_off(0);
  }
}

}  // namespace

Collection::Collection(Heap& full)
    : heap_(full), guard_(full.lock_), most_(uint64_t{full.capacity()} * kMaxPercent / 100) {
  std::fill_n(heap_.used_, heap_.capacity() / 64 + 1, 0);
  heap_.used_count_ = 0;
  wait_for_pins();
  for (const Pins* pins = heap_.pins_; pins != nullptr; pins = pins->next) {
    if (const auto* site = reinterpret_cast<const Cell*>(load_acquire(pins->site))) {
      mark(site - heap_.cells_.data());
    }
    mark_what_they_refer_to();
    keep(load_acquire(pins->kernel));
    keep({load_acquire(pins->stacks.native), load_acquire(pins->stacks.python)});
  }
}

void Collection::keep_pinned_graphs() {
  for (const Pins* pins = heap_.pins_; pins != nullptr; pins = pins->next) {
    keep(load_acquire(pins->graph));
  }
}

Collection::~Collection() {
  heap_.rebuild_index();
  heap_.next_free_ = 0;
  atomic_add(heap_.version_, 1);
}

void Collection::fill_to(unsigned percent) {
  limit_ = std::min<uint64_t>(uint64_t{heap_.capacity()} * percent / 100, most_);
}

void Collection::mark(uint32_t index) {
  if (heap_.is_used(index)) return;
  heap_.set_used(index);
  heap_.unvisited_[unvisited_count_++] = index;
}

void Collection::offer(Ref ref, uint32_t limit) {
  const format::RefLayout layout = heap_.layout_;
  const uint32_t index = layout.index_of(ref);
  if (index >= heap_.capacity() || heap_.is_used(index)) return;
  const uint16_t generation = heap_.cells_[index].tag.generation;
  const bool is_wanted = layout.generation_of(ref) == generation && heap_.used_count_ < limit;
  // Generations go round. A cell whose next would bring a lost Ref back, under another's name, is
  // left as it is for as long as that Ref is held.
  if (is_wanted || layout.generation_of(ref) == layout.after(generation)) mark(index);
}

// A cell's first Ref is followed last, so a list that runs out of room loses its oldest part.
void Collection::mark_what_they_refer_to() {
  while (unvisited_count_ != 0) {
    const Cell cell = heap_.cells_[heap_.unvisited_[--unvisited_count_]];
    for (const Ref ref : std::span(cell.words).first(format::refs_in(cell.tag.kind))) {
      offer(ref, most_);
    }
  }
}

void Collection::keep(Ref ref) {
  offer(ref, limit_);
  mark_what_they_refer_to();
}

void Collection::keep_launch_sites() {
  for (uint32_t index = 0; index < heap_.capacity(); ++index) {
    const Cell cell = heap_.cells_[index];
    if (cell.tag.kind != format::CellKind::kLaunchSite) continue;
    rank(std::bit_cast<format::LaunchSiteCell>(cell).launches,
         heap_.layout_.ref(index, cell.tag.generation));
  }
  in_order([this](Ref site) { keep(site); });
}

void Collection::keep_notebook_cells() {
  for (uint32_t index = 0; index < heap_.capacity(); ++index) {
    const Cell cell = heap_.cells_[index];
    if (cell.tag.kind != format::CellKind::kNotebookCell) continue;
    const Ref file = std::bit_cast<format::NotebookCell>(cell).file;
    if (heap_.cell_of(file) != nullptr && heap_.is_used(heap_.layout_.index_of(file))) {
      keep(heap_.layout_.ref(index, cell.tag.generation));
    }
  }
}

void Collection::rank(uint64_t value, uint32_t item) {
  if (ranked_count_ == heap_.capacity()) return;
  heap_.ranked_[ranked_count_++] = std::min<uint64_t>(value, UINT32_MAX) << 32 | item;
}

}  // namespace gpushim::trace
