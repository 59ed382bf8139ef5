// A shared library, so that Python can make the same launches. See run.py.
#include <benchmark/benchmark.h>

#include <random>
#include <vector>

#include "tests/bench/call_sites.h"

namespace bench {
namespace {

void launch(benchmark::State& state, CallSites::Mode mode) {
  CallSites sites(mode, new_stream());
  // From the same frame and line as the timed launches, so that those find their stacks known.
  int warm_up = 20 * kSites;
  while (warm_up-- > 0 || state.KeepRunning()) sites.launch();
}
BENCHMARK_CAPTURE(launch, bare, CallSites::kBare)->Threads(1)->Threads(2);
BENCHMARK_CAPTURE(launch, unwind, CallSites::kUnwind)->Threads(1);
BENCHMARK_CAPTURE(launch, shim, CallSites::kShim)->Threads(1)->Threads(2);

// Each step frees a block at random, and allocates another.
void allocate_and_free(benchmark::State& state) {
  constexpr size_t kBlockSize = 512;
  const CallSites context(CallSites::kBare, nullptr);
  std::vector<CUdeviceptr> blocks(state.range(0));
  for (CUdeviceptr& block : blocks) cuMemAlloc(&block, kBlockSize);
  std::minstd_rand random(1);
  while (state.KeepRunning()) {
    CUdeviceptr& block = blocks[random() % blocks.size()];
    cuMemFree(block);
    cuMemAlloc(&block, kBlockSize);
  }
  for (const CUdeviceptr block : blocks) cuMemFree(block);
}
BENCHMARK(allocate_and_free)->Arg(100)->Arg(100'000);

}  // namespace
}  // namespace bench

extern "C" void run_benchmarks(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  benchmark::RunSpecifiedBenchmarks();
}

// For python_sites.py.
static bench::CallSites* python_sites = nullptr;

extern "C" void begin_pass(bench::CallSites::Mode mode) {
  if (python_sites == nullptr) python_sites = new bench::CallSites(mode, bench::new_stream());
  python_sites->begin_again(mode);
}

extern "C" void launch_from_next_site() {
  python_sites->launch();
  benchmark::ClobberMemory();
}
