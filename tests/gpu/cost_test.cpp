// Prints what each mode costs. No figure fails a test: only a run that was not what it claims to
// be.
#include <algorithm>
#include <cstdio>

#include "tests/gpu/real_gpu.h"

namespace e2e {
namespace {

struct Mode {
  const char* variable;
  const char* value;
  bool shim;
};

// The first is the baseline.
constexpr Mode kModes[] = {
    {"CUDA_LAUNCH_BLOCKING", "0", false}, {"GPUSHIM_STACKS", "failures", true},
    {"GPUSHIM_BLAME", "window", true},    {"GPUSHIM_BLAME", "markers", true},
    {"GPUSHIM_BLAME", "sync", true},      {"CUDA_LAUNCH_BLOCKING", "1", false},
};

// The modes take turns, so that a GPU that warms up or slows down affects them alike.
void print_costs(const char* title, const Command& command, int rounds, int least_launches) {
  std::vector<std::vector<long long>> times(std::size(kModes));
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < times.size(); ++i) {
      Job job;
      Options options = on_gpu({{kModes[i].variable, kModes[i].value}});
      options.shim = kModes[i].shim;
      times[i].push_back(job.run(command, options).number("ns"));
      if (options.shim) {
        EXPECT_GE(job.process()["calls"]["cuLaunchKernel"], least_launches);
      } else {
        EXPECT_THAT(job.traces(), testing::IsEmpty());
      }
    }
  }
  std::printf("\n%s%s\n", title, is_rehearsal() ? " (SIMULATED: not a GPU's figures)" : "");
  const auto median = [&](size_t mode) {
    std::sort(times[mode].begin(), times[mode].end());
    return static_cast<double>(times[mode][rounds / 2]);
  };
  for (size_t i = 0; i < times.size(); ++i) {
    const std::string name = std::string(kModes[i].variable) + '=' + kModes[i].value;
    std::printf("  %-8s %-24s %11.0f ns  x%.2f\n", kModes[i].shim ? "shim" : "no shim",
                i == 0 ? "" : name.c_str(), median(i), median(i) / median(0));
  }
  std::puts("");
}

TEST(Cost, LaunchLoop) {
  constexpr int kLaunches = 20'000;
  print_costs("An empty kernel, launched in a loop: the median of 5 processes",
              client("real_gpu", "launch_loop", {std::to_string(kLaunches)}), 5, 2 * kLaunches);
}

TEST(Cost, TrainingStep) {
  if (const std::string reason = why_unusable("torch"); !reason.empty()) GTEST_SKIP() << reason;
  print_costs("A PyTorch training step of a small network: the median of 200 steps",
              script("torch", "torch_train.py"), 1, 200);
}

}  // namespace
}  // namespace e2e
