// A leak takes longer to show than an end-to-end test can wait.
#include <gmock/gmock.h>

#include "tools/facts/memory_findings.h"

namespace gpushim {
namespace {

// A hundred steps, each of which takes 1 GiB for a while on top of what `floor_mib` gives.
std::string rise_in(uint64_t step_seconds, uint64_t (*floor_mib)(uint64_t step)) {
  DeviceMemory device;
  for (uint64_t step = 0; step < 100; ++step) {
    const uint64_t floor = floor_mib(step) << 20;
    const MemoryPoint point = {
        step * step_seconds * 1'000'000'000, floor, floor, floor + (1 << 30), {}};
    device.series.push_back(point);
    if (point.highest_bytes <= device.peak_bytes) continue;
    device.peak_bytes = point.highest_bytes;
    device.peak_elapsed_ns = point.elapsed_ns;
  }
  return rise_text(device);
}

TEST(MemoryRise, IsToldWhenTheFloorRisesAllRun) {
  EXPECT_THAT(rise_in(3600, [](uint64_t step) { return 2000 + 50 * step; }),
              testing::HasSubstr("rose steadily"));
}

TEST(MemoryRise, IsNotWarmingUpNorOneJumpNorAShortRun) {
  EXPECT_EQ(
      rise_in(3600, [](uint64_t step) { return 1000 * std::min<uint64_t>(step, 8) + step / 10; }),
      "");
  EXPECT_EQ(rise_in(3600, [](uint64_t step) -> uint64_t { return step < 90 ? 2000 : 9000; }), "");
  EXPECT_EQ(rise_in(0, [](uint64_t step) { return 2000 + 50 * step; }), "");
}

}  // namespace
}  // namespace gpushim
