#include "shim/trace/heap.h"

#include <atomic>
#include <cstring>

#include "shim/base/arena.h"
#include "shim/base/hash.h"
#include "shim/base/per_process.h"

namespace gpushim::trace {
namespace {

using format::Cell;
using format::CellKind;
using format::LaunchSiteCell;
using format::TextCell;

// What makes two cells equal.
using Key = std::array<uint64_t, 4>;

Key key_of(Cell cell) {
  cell.tag.generation = 0;
  Key key = std::bit_cast<Key>(cell);
  if (format::has_count(cell.tag.kind)) key.back() = 0;
  return key;
}

uint32_t hash_of(const Key& key) {
  return mix(mix(mix(mix(0, key[0]), key[1]), key[2]), key[3]) >> 20;
}

uint32_t slots_for(uint32_t cells) { return std::bit_ceil(std::max(cells + cells / 2, 1024U)); }

}  // namespace

GPUSHIM_PER_PROCESS Heap heap{};

bool Heap::open(std::span<Cell> cells, format::SectionHeader& header, uint64_t& dropped_launches) {
  cells_ = cells;
  layout_ = format::RefLayout(capacity());
  header_ = &header;
  dropped_launches_ = &dropped_launches;
  used_ = make_zeroed_forever<uint64_t>(capacity() / 64 + 1);
  index_ = make_zeroed_forever<uint32_t>(slots_for(capacity()));
  index_mask_ = slots_for(0) - 1;
  unvisited_ = make_zeroed_forever<uint32_t>(capacity());
  ranked_ = make_zeroed_forever<uint64_t>(capacity());
  return used_ != nullptr && index_ != nullptr && unvisited_ != nullptr && ranked_ != nullptr;
}

void Heap::add_pins(Pins& pins) {
  const Guard guard(lock_);
  pins.next = pins_;
  pins_ = &pins;
}

Cell* Heap::cell_of(Ref ref) const {
  const uint32_t index = layout_.index_of(ref);
  if (index >= capacity()) return nullptr;
  const format::CellTag tag = load_acquire(cells_[index].tag);
  const bool is_current =
      tag.kind != CellKind::kFree && tag.generation == layout_.generation_of(ref);
  return is_current ? &cells_[index] : nullptr;
}

Cell Heap::read_cell(Ref ref, const Cell& otherwise) const {
  const Cell* cell = cell_of(ref);
  if (cell == nullptr) return otherwise;
  const Cell copy = *cell;
  std::atomic_thread_fence(std::memory_order_acquire);
  return copy.tag.kind == otherwise.tag.kind && cell_of(ref) != nullptr ? copy : otherwise;
}

std::string_view Heap::read_bytes(Ref text, std::span<char> buffer) const {
  size_t start = buffer.size();
  for (auto piece = read<TextCell>(text); piece.tag.size != 0 && start != 0;
       piece = read<TextCell>(piece.previous)) {
    const size_t size = std::min<size_t>(piece.tag.size, piece.bytes.size());
    const size_t taken = std::min(size, start);
    start -= taken;
    std::memcpy(&buffer[start], &piece.bytes[size - taken], taken);
  }
  return {buffer.data() + start, buffer.size() - start};
}

// Without the lock it may miss, while the index is rebuilt.
Ref Heap::look_up(const Cell& cell) const {
  const Key key = key_of(cell);
  const uint32_t mask = load_relaxed(index_mask_);
  for (uint32_t slot = hash_of(key), left = mask; left != 0; ++slot, --left) {
    const uint32_t position = load_acquire(index_[slot & mask]);
    if (position == 0) break;
    const Cell known = cells_[position - 1];
    if (key_of(known) == key) return layout_.ref(position - 1, known.tag.generation);
  }
  return 0;
}

Ref Heap::intern_cell(const Cell& cell) {
  if (const Ref known = look_up(cell)) return known;
  const Guard guard(lock_);
  const Ref known = look_up(cell);
  return known != 0 ? known : add(cell);
}

Ref Heap::intern_bytes(std::string_view bytes) {
  Ref text = 0;
  while (!bytes.empty() && text != kLost) {
    TextCell piece{.previous = text};
    piece.tag.size = bytes.copy(piece.bytes.data(), piece.bytes.size());
    bytes.remove_prefix(piece.tag.size);
    text = intern(piece);
  }
  return text;
}

void Heap::vacate(Cell& cell) {
  const Cell old = cell;
  store_release(cell.tag, {CellKind::kFree, 0, old.tag.generation});
  if (old.tag.kind == CellKind::kLaunchSite) {
    const auto site = std::bit_cast<LaunchSiteCell>(old);
    atomic_add(*dropped_launches_, site.launches);
    if (site.is_collective != 0) atomic_add(header_->dropped, site.launches);
  }
  // Neither a kill nor a live reader must find new bytes under the old tag.
  std::atomic_thread_fence(std::memory_order_release);
}

// Two threads that counted in one cache line would slow each other's every launch.
bool Heap::would_share_a_line(const Cell& cell, uint32_t index) const {
  const uint32_t other = index ^ 1;
  return cell.tag.kind == CellKind::kLaunchSite && other < capacity() && is_used(other) &&
         cells_[other].tag.kind == CellKind::kLaunchSite &&
         std::bit_cast<LaunchSiteCell>(cells_[other]).counter !=
             std::bit_cast<LaunchSiteCell>(cell).counter;
}

Ref Heap::add(const Cell& cell) {
  while (next_free_ < capacity()) {
    const uint32_t index = next_free_++;
    if (is_used(index)) continue;
    Cell& place = cells_[index];
    vacate(place);
    if (would_share_a_line(cell, index)) continue;

    const uint16_t generation = layout_.after(place.tag.generation);
    place.words = cell.words;
    store_release(place.tag, {cell.tag.kind, cell.tag.size, generation});
    if (header_->count <= index) store_release(header_->count, index + 1);
    set_used(index);
    if (slots_for(used_count_) > index_mask_ + 1) {
      rebuild_index();
    } else {
      add_to_index(index);
    }
    return layout_.ref(index, generation);
  }
  if (!is_full(version_)) atomic_add(version_, 1);
  return kLost;
}

void Heap::add_to_index(uint32_t index) {
  uint32_t slot = hash_of(key_of(cells_[index]));
  while (index_[slot & index_mask_] != 0) ++slot;
  store_release(index_[slot & index_mask_], index + 1);
}

void Heap::rebuild_index() {
  for (uint32_t& slot : std::span(index_, index_mask_ + 1)) store_relaxed(slot, 0);
  store_relaxed(index_mask_, std::max(index_mask_, slots_for(used_count_) - 1));
  for (uint32_t index = 0; index < capacity(); ++index) {
    if (used_[index / 64] == 0) {
      index |= 63;
    } else if (is_used(index) && cells_[index].tag.kind != CellKind::kFree) {
      add_to_index(index);
    }
  }
}

}  // namespace gpushim::trace
