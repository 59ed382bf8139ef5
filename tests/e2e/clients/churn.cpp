// Some threads repeat their launches, with no lock, while others fill the trace with new names.
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "tests/e2e/client/gpu.h"

using namespace client;

// A kernel's name begins with its grid.
static CUfunction kernel_for(unsigned grid) {
  return kernel((std::to_string(grid) + std::string(grid % 400 + 1, '_')).c_str());
}

SCENARIO(fills_the_heap) {
  CUcontext context = start();
  std::atomic<long long> launches = 0;
  std::atomic<unsigned> last_grid = 100;
  const auto work = [&](unsigned index) {
    MUST(cuCtxSetCurrent(context));
    CUstream stream = new_stream();
    CUfunction repeated = kernel_for(index);
    for (unsigned round = 1; last_grid < number_argument(0); ++round, ++launches) {
      const unsigned grid = index <= 2 ? index : ++last_grid;
      launch(index <= 2 ? repeated : kernel_for(grid), stream, grid);
      if (round % 20 == 0) MUST(cuStreamSynchronize(stream));
    }
  };
  std::vector<std::thread> threads;
  for (const unsigned index : {1, 2, 3, 4}) threads.emplace_back(work, index);
  for (std::thread& thread : threads) thread.join();
  tell("launches", launches);
}
