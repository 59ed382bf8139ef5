// Writes the trace's heap: see format/heap.h. Equal cells are one cell.
//
// When no cell is free, a Collection chooses those to keep. The rest stay as they are until their
// room is taken, so nothing moves and the file is always whole.
#pragma once

#include <span>
#include <string_view>

#include "shim/base/lock.h"
#include "shim/format/heap.h"

namespace gpushim::trace {

using format::kLost;
using format::Ref;

// What one thread has in hand, and no record may name yet. A collection keeps it all.
struct Pins {
  // The thread adds to this cell's count, so it must not become another.
  format::LaunchSiteCell* site;
  format::Stacks stacks;
  Ref kernel;
  // Until it is part of another graph, or of an executable.
  Ref graph;
  Pins* next;
};

// A Ref that was remembered outside the trace, as one word. It is good for one version of the heap.
constexpr uint64_t cached(Ref ref, uint32_t version) { return uint64_t{version} << 32 | ref; }
constexpr Ref if_current(uint64_t cached_ref, uint32_t version) {
  return cached_ref >> 32 == version ? static_cast<Ref>(cached_ref) : 0;
}

// All zero bytes is its initial state. The cells lie in a file that another process can change, so
// nothing that is read from them is trusted.
class Heap {
 public:
  // It keeps the header's `count` and `dropped`. False if there is no memory.
  bool open(std::span<format::Cell> cells, format::SectionHeader& header,
            uint64_t& dropped_launches);
  void add_pins(Pins& pins);

  uint32_t capacity() const { return cells_.size(); }

  // Rises when the last cell is taken, and again when a collection ends. A Ref can be relied on if
  // it was found and pinned within one version that is not full.
  uint32_t version() const { return load_acquire(version_); }
  static bool is_full(uint32_t version) { return version % 2 != 0; }

  // Gives kLost if the heap is full. It takes a lock only to add a cell.
  template <typename Typed>
  Ref intern(const Typed& cell) {
    return intern_cell(std::bit_cast<format::Cell>(cell));
  }
  // Zero if there are no bytes. For text, call `heap_text`, which masks it.
  Ref intern_bytes(std::string_view bytes);

  // Null if it is lost.
  template <typename Typed>
  Typed* find(Ref ref) const {
    format::Cell* cell = cell_of(ref);
    return cell != nullptr && cell->tag.kind == Typed{}.tag.kind ? reinterpret_cast<Typed*>(cell)
                                                                 : nullptr;
  }
  // A copy, which is empty if it is lost.
  template <typename Typed>
  Typed read(Ref ref) const {
    return std::bit_cast<Typed>(read_cell(ref, std::bit_cast<format::Cell>(Typed{})));
  }
  // As much of a text's end as fits, in `buffer`.
  std::string_view read_bytes(Ref text, std::span<char> buffer) const;

 private:
  friend class Collection;

  format::Cell* cell_of(Ref ref) const;
  format::Cell read_cell(Ref ref, const format::Cell& otherwise) const;
  Ref intern_cell(const format::Cell& cell);
  Ref look_up(const format::Cell& cell) const;
  Ref add(const format::Cell& cell);
  void vacate(format::Cell& cell);
  bool would_share_a_line(const format::Cell& cell, uint32_t index) const;
  void add_to_index(uint32_t index);
  void rebuild_index();

  bool is_used(uint32_t index) const { return (used_[index / 64] >> index % 64 & 1) != 0; }
  void set_used(uint32_t index) {
    used_[index / 64] |= uint64_t{1} << index % 64;
    ++used_count_;
  }

  // Each launch reads it, so it shares its cache line with nothing that is often written.
  alignas(64) uint32_t version_ = 0;
  std::span<format::Cell> cells_;
  format::RefLayout layout_;
  format::SectionHeader* header_ = nullptr;
  uint64_t* dropped_launches_ = nullptr;
  Pins* pins_ = nullptr;

  alignas(64) Lock lock_;
  // A bit a cell.
  uint64_t* used_ = nullptr;
  uint32_t used_count_ = 0;
  // No cell before it is free.
  uint32_t next_free_ = 0;
  // A hash table of the used cells' positions, from 1. It widens in place.
  uint32_t* index_ = nullptr;
  uint32_t index_mask_ = 0;
  // Room for a collection's work, taken early so that one cannot fail.
  uint32_t* unvisited_ = nullptr;
  uint64_t* ranked_ = nullptr;
};

#pragma GCC visibility push(hidden)
extern Heap heap;
#pragma GCC visibility pop

}  // namespace gpushim::trace
