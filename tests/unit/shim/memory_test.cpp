// The memory policy's decisions, and the trace's account of holders.
#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <random>

#include "shim/common/owner_names.h"
#include "shim/memory/back_off.h"
#include "shim/memory/budget.h"
#include "shim/trace/holdings.h"

namespace gpushim {
namespace {

using format::Refusal;

constexpr uint64_t kMib = uint64_t{1} << 20;
constexpr uint64_t kGpuBytes = 16384 * kMib;
constexpr uint64_t kSecond = 1'000'000'000;

TEST(Budget, AdmitsExactlyWhatItReportsAsFree) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 10'000; ++trial) {
    const memory::Budget budget = {random() % 40, random() % 20, random() % 40, random() % 40};
    const uint64_t bytes = 1 + random() % 40;
    const bool succeeds = budget.judge(bytes) == Refusal::kNone && bytes <= budget.free.value_or(0);
    ASSERT_EQ(succeeds, bytes <= budget.reported_free()) << "trial " << trial;
  }
}

TEST(Budget, NamesTheSettingThatRefuses) {
  EXPECT_EQ((memory::Budget{100, 0, 1, std::nullopt}.judge(UINT64_MAX)), Refusal::kLimit);
  EXPECT_EQ((memory::Budget{0, 10, 0, 50}.judge(41)), Refusal::kHeadroom);
  EXPECT_EQ((memory::Budget{0, 0, 0, 50}.judge(51)), Refusal::kNone);
  EXPECT_EQ((memory::Budget{0, 10, 0, std::nullopt}.judge(41)), Refusal::kNone);
}

TEST(Budget, SizesDoNotWrapRound) {
  EXPECT_EQ(memory::saturating_mul(uint64_t{1} << 32, uint64_t{1} << 32), UINT64_MAX);
  EXPECT_EQ(memory::saturating_add(UINT64_MAX, 2), UINT64_MAX);
}

TEST(Owners, AreKnownByTheirFiles) {
  for (const auto& [path, owner] : {
           std::pair("/env/torch/lib/libc10_cuda.so", "PyTorch"),
           {"C:/env/torch/lib/torch_cuda.dll", "PyTorch"},
           {"/env/torch/lib/libnccl.so.2", "NCCL"},
           {"/env/libtensorflow_framework.so.2", "TensorFlow"},
           {"/env/xla_cuda13/xla_cuda_plugin.so", "XLA"},
           {"/env/cupy_backends/cuda/api/runtime.cpython-312.so", "CuPy"},
           {"/usr/lib/libcublasLt.so.12", "cuBLAS"},
           {"/usr/lib/libcudart.so.13", ""},
           {"C:/cuda/cudart64_12.dll", ""},
           {"/usr/lib/libffi.so.8", ""},
           {"/env/lib-dynload/_ctypes.cpython-312-x86_64-linux-gnu.so", "ctypes"},
           {"/opt/libsolver.so", "libsolver.so"},
           {"/opt/torch_bench", "torch_bench"},
       }) {
    EXPECT_EQ(common::owner_of_library(path), owner) << path;
  }
}

// One pass of the allocator: nine tenths as much each time, for as long as that meets the need.
std::optional<uint64_t> pass(memory::BackOff& shim, uint64_t need, uint64_t top, uint64_t held,
                             bool is_retry, format::Time time = 100 * kSecond) {
  for (uint64_t bytes = top; bytes >= need; bytes = (bytes * 9 / 10 + 255) / 256 * 256) {
    const uint64_t asked = (bytes + 2 * kMib - 1) / (2 * kMib) * (2 * kMib);
    if (!shim.refuses({asked, held, kGpuBytes, is_retry, time})) return asked;
  }
  return std::nullopt;
}

TEST(BackOff, GrantsARegionWithinTwoPassesThatWastesLittle) {
  std::mt19937_64 random(2);
  memory::BackOff shim{};
  for (int trial = 0; trial < 20'000; ++trial) {
    const uint64_t need = 1 + random() % (kGpuBytes >> (random() % 10));
    const uint64_t top = need + random() % kGpuBytes;
    const uint64_t held = random() % (kGpuBytes >> (random() % 10));
    std::optional<uint64_t> region = pass(shim, need, top, held, false);
    // Another thread may change where the second pass starts.
    const bool is_disturbed = random() % 4 == 0;
    if (!region)
      region = pass(shim, need, is_disturbed ? need + random() % kGpuBytes : top, held, true);
    ASSERT_TRUE(region) << "trial " << trial;
    const uint64_t tight = need + need / (is_disturbed ? 3 : 9) + 6 * kMib;
    ASSERT_LE(region.value_or(0), std::max(tight, held + memory::small_region(kGpuBytes)))
        << "trial " << trial;
  }
}

TEST(BackOff, LeavesAPoolThatDoublesAlone) {
  memory::BackOff shim{};
  uint64_t held = 0;
  for (uint64_t region = 2 * kMib; region < kGpuBytes; held += region, region *= 2) {
    EXPECT_EQ(pass(shim, kMib, region, held, false), region);
  }
}

TEST(BackOff, NeverRefusesARetryOfSomethingElse) {
  memory::BackOff shim{};
  EXPECT_EQ(pass(shim, 5000 * kMib, 8192 * kMib, 0, true), 8192 * kMib);
  EXPECT_EQ(pass(shim, 1000 * kMib, 8192 * kMib, 0, false), std::nullopt);
  EXPECT_EQ(pass(shim, 5000 * kMib, 8192 * kMib, 0, true, 200 * kSecond), 8192 * kMib);
}

TEST(Holdings, RememberThePeakAndTheFailureWithoutCopying) {
  std::mt19937_64 random(3);
  format::DeviceRecord device{};
  std::array<format::Holding, 5> holders{};
  auto at_peak = holders;
  auto at_out_of_memory = holders;
  for (format::Time time = 1; time < 5000; ++time) {
    format::Holding& holder = holders.at(random() % holders.size());
    const bool is_free = holder.live.blocks != 0 && random() % 2 == 0;
    (is_free ? trace::remove_block : trace::add_block)(holder, device, 10);
    trace::set_live_bytes(device, is_free ? device.live_bytes - 10 : device.live_bytes + 10, time);
    if (device.peak_time == time) at_peak = holders;
    if (random() % 50 == 0) {
      ++device.out_of_memory.serial;
      at_out_of_memory = holders;
    }
    for (size_t index = 0; index < holders.size(); ++index) {
      ASSERT_EQ(holders.at(index).at_peak(device).bytes, at_peak.at(index).live.bytes);
      ASSERT_EQ(holders.at(index).at_out_of_memory(device).bytes,
                at_out_of_memory.at(index).live.bytes);
    }
  }
}

TEST(Holdings, ASeriesKeepsAWeeksRiseAndItsOneSpike) {
  constexpr uint64_t kWeek = uint64_t{7} * 24 * 3600;
  const auto series = std::make_unique<format::MemorySeriesRecord>();
  for (uint64_t second = 1; second <= kWeek; ++second) {
    const uint64_t bytes = second == 1234 ? kGpuBytes : second;
    trace::add_sample(*series, {second * kSecond, bytes, bytes, bytes, {}});
  }
  ASSERT_GE(series->count, series->samples.size() / 2);
  EXPECT_EQ(series->samples.at(0).lowest_bytes, 1);
  EXPECT_EQ(series->samples.at(0).highest_bytes, kGpuBytes);
  for (uint32_t index = 1; index < series->count; ++index) {
    EXPECT_EQ(series->samples.at(index).lowest_bytes, series->samples.at(index - 1).live_bytes + 1);
  }
  EXPECT_EQ(series->samples.at(series->count - 1).live_bytes, kWeek);
}

}  // namespace
}  // namespace gpushim
