#include "shim/trace/heap.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>

#include "shim/trace/collection.h"

namespace gpushim {

// All that the heap needs of a platform.
void* platform::reserve_pages(size_t size) { return std::calloc(size, 1); }
void platform::back_off(unsigned /*attempt*/) {}
format::Time platform::now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

namespace trace {
namespace {

using format::GraphNodeCell;
using format::LaunchSiteCell;
using format::NativeFrameCell;

class SmallHeap : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(heap.open(cells, header, dropped_launches)); }

  void fill() {
    while (heap.intern(NativeFrameCell{.address = ++last_address}) != kLost) {
    }
  }

  std::string text(Ref ref) {
    std::array<char, 256> buffer{};
    return std::string(heap.read_bytes(ref, buffer));
  }

  Heap heap;
  format::SectionHeader header{};
  std::array<format::Cell, 100> cells{};
  uint64_t dropped_launches = 0;
  uint64_t last_address = 0;
};

TEST_F(SmallHeap, KeepsWhatIsOfferedAndLosesTheRest) {
  const std::string name(100, 'n');
  const Ref kept = heap.intern_bytes(name);
  const Ref other = heap.intern_bytes("other");
  EXPECT_EQ(header.count, 6);
  fill();
  EXPECT_TRUE(Heap::is_full(heap.version()));
  Collection(heap).keep(kept);
  EXPECT_FALSE(Heap::is_full(heap.version()));
  EXPECT_EQ(heap.intern_bytes(name), kept);
  fill();
  EXPECT_EQ(text(kept), name);
  EXPECT_EQ(text(other), "");
}

TEST_F(SmallHeap, KeepsWhatAThreadHasPinnedAndCountsTheLaunchesOfOtherSites) {
  Pins pins{};
  heap.add_pins(pins);
  const Ref name = heap.intern_bytes("gather");
  const Ref kernel = heap.intern(format::KernelCell{.name = name});
  pins.site =
      heap.find<LaunchSiteCell>(heap.intern(LaunchSiteCell{.kernel = kernel, .launches = 3}));
  heap.intern(LaunchSiteCell{.is_graph = 1, .launches = 5});
  fill();
  { const Collection collection(heap); }
  fill();
  EXPECT_EQ(pins.site->launches, 3);
  EXPECT_EQ(text(name), "gather");
  EXPECT_EQ(dropped_launches, 5);
}

TEST_F(SmallHeap, CutsTheOldestFromAListThatIsTooLong) {
  std::vector<Ref> nodes = {0};
  while (nodes.size() <= 95) nodes.push_back(heap.intern(GraphNodeCell{.previous = nodes.back()}));
  fill();
  Collection(heap).keep(nodes.back());
  fill();
  for (size_t index = 1; index < nodes.size(); ++index) {
    EXPECT_EQ(heap.find<GraphNodeCell>(nodes[index]) != nullptr, index > 15) << index;
  }
}

TEST_F(SmallHeap, NeverBringsALostRefBackWhenGenerationsGoRound) {
  const Ref lost = heap.intern(NativeFrameCell{});
  fill();
  for (int round = 0; round < 5; ++round) {
    // As if the cell had since been reused 65,534 times.
    if (round == 1) cells[0].tag.generation = UINT16_MAX;
    {
      Collection collection(heap);
      collection.fill_to(0);
      collection.keep(lost);
    }
    fill();
    EXPECT_EQ(heap.find<NativeFrameCell>(lost), nullptr) << round;
  }
}

TEST_F(SmallHeap, GivesTwoThreadsCountsDifferentCacheLines) {
  const auto line_of = [&](uint32_t counter) {
    const auto* site = heap.find<LaunchSiteCell>(heap.intern(LaunchSiteCell{.counter = counter}));
    return (reinterpret_cast<const format::Cell*>(site) - cells.data()) / 2;
  };
  EXPECT_NE(line_of(1), line_of(2));
}

}  // namespace
}  // namespace trace
}  // namespace gpushim
