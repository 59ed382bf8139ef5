// The heap: names, stacks, launch sites and graphs. A long job makes these without end, so they
// share one section of equal cells, and a cell that nothing needs any more is used again.
//
// From version 2, every kernel, stack and graph node that another record names is a Ref.
#pragma once

#include <algorithm>
#include <bit>

#include "shim/format/work.h"

namespace gpushim::format {

// A cell's position, from 1, with its generation above that. Zero is "none". Once the cell has
// another generation, what the Ref stood for is lost.
using Ref = Id;
// What never found room. It is no cell's Ref.
inline constexpr Ref kLost = UINT32_MAX;

enum class CellKind : uint8_t {
  kFree,
  kText,
  kFile,
  kModule,
  kNativeFrame,
  kPythonCode,
  kPythonFrame,
  kKernel,
  kLaunchSite,
  kShape,
  kGraphNode,
  kNotebookCell,
};

// Written in one store: as kFree before the cell is overwritten, and last of all afterwards.
struct alignas(4) CellTag {
  CellKind kind = CellKind::kFree;
  // For kText.
  uint8_t size = 0;
  uint16_t generation = 0;

  bool operator==(const CellTag&) const = default;
};

// Each kind of cell below is one of these. Its Refs come first.
struct alignas(8) Cell {
  static constexpr Section kSection = Section::kHeap;
  CellTag tag;
  std::array<uint32_t, 7> words;
};

constexpr size_t refs_in(CellKind kind) {
  constexpr std::array<uint8_t, 12> kRefs = {0, 1, 2, 1, 2, 3, 2, 1, 3, 0, 6, 2};
  return static_cast<size_t>(kind) < kRefs.size() ? kRefs[static_cast<size_t>(kind)] : 0;
}

// In these the last eight bytes are a count, which changes in place. Nothing else ever does.
constexpr bool has_count(CellKind kind) {
  return kind == CellKind::kKernel || kind == CellKind::kLaunchSite;
}

// How a Ref divides, in a heap of some capacity.
class RefLayout {
 public:
  constexpr RefLayout() = default;
  explicit constexpr RefLayout(uint32_t capacity)
      : bits_(std::min<uint32_t>(std::bit_width(uint64_t{capacity} + 1), 31)) {}

  constexpr Ref ref(uint32_t index, uint32_t generation) const {
    return generation << bits_ | (index + 1);
  }
  // Beyond the capacity for zero and for kLost.
  constexpr uint32_t index_of(Ref ref) const { return (ref & ((1U << bits_) - 1)) - 1; }
  constexpr uint32_t generation_of(Ref ref) const { return ref >> bits_; }
  constexpr uint16_t after(uint16_t generation) const {
    return static_cast<uint16_t>((generation + 1U) & (UINT32_MAX >> bits_));
  }

 private:
  uint32_t bits_ = 0;
};

// A text is known by its last piece, so texts share their beginnings.
struct TextCell {
  CellTag tag{CellKind::kText};
  Ref previous = 0;
  std::array<char, 24> bytes{};
};

// The members of the rest are as in the records of stacks.h and work.h.

struct FileCell {
  CellTag tag{CellKind::kFile};
  Ref path = 0;
  Ref build_id = 0;
  uint32_t spare = 0;
  uint64_t file_size = 0;
  uint64_t modified_ns = 0;
};

struct ModuleCell {
  CellTag tag{CellKind::kModule};
  Ref file = 0;
  uint64_t load_bias = 0;
  std::array<uint64_t, 2> spare{};
};

struct NativeFrameCell {
  CellTag tag{CellKind::kNativeFrame};
  Ref caller = 0;
  Ref module = 0;
  std::array<uint32_t, 3> spare{};
  uint64_t address = 0;
};

// With no `first_line`, its line table was too large to keep.
struct PythonCodeCell {
  CellTag tag{CellKind::kPythonCode};
  Ref name = 0;
  Ref file = 0;
  Ref line_table = 0;
  uint32_t first_line = 0;
  uint16_t name_width = 0;
  uint16_t file_width = 0;
  std::array<uint32_t, 2> spare{};
};

struct PythonFrameCell {
  CellTag tag{CellKind::kPythonFrame};
  Ref caller = 0;
  Ref code = 0;
  int32_t position = 0;
  std::array<uint32_t, 4> spare{};
};

struct KernelCell {
  CellTag tag{CellKind::kKernel};
  Ref name = 0;
  uint32_t is_collective = 0;
  std::array<uint32_t, 3> spare{};
  // UINT64_MAX if an earlier cell for the kernel may have been lost, and its figure with it.
  uint64_t largest_grid = 0;
};

// When its cell is reused, its launches are added to `dropped` of Section::kLaunchSites. If they
// are NCCL's, by whose count ranks are compared, they are also added to that of Section::kHeap.
struct LaunchSiteCell {
  CellTag tag{CellKind::kLaunchSite};
  Ref kernel = 0;
  Stacks stacks{};
  uint16_t is_graph = 0;
  uint16_t is_collective = 0;
  // Tells apart the threads, which each count in a cell of their own.
  uint32_t counter = 0;
  uint64_t launches = 0;
};

struct ShapeCell {
  CellTag tag{CellKind::kShape};
  Shape shape{};
};

struct GraphNodeCell {
  CellTag tag{CellKind::kGraphNode};
  Ref previous = 0;
  Ref child_last_node = 0;
  Ref kernel = 0;
  Ref shape = 0;
  Stacks stacks{};
  EventKind kind{};
  uint8_t is_update = 0;
  uint16_t entry_point = 0;
};

// What one of a notebook's temporary files stands for. It lasts as long as a stack names the file.
struct NotebookCell {
  CellTag tag{CellKind::kNotebookCell};
  Ref file = 0;
  // Only if the cell is in a stack. Secrets are masked.
  Ref source = 0;
  // As in In[3].
  uint32_t number = 0;
  std::array<uint32_t, 4> spare{};
};

}  // namespace gpushim::format
