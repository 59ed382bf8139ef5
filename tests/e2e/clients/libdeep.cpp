// A user's library, with stacks for the reader to name and for the shim's tables to fill with.
#include "tests/e2e/client/gpu.h"

using namespace client;

namespace model {

[[gnu::always_inline]] inline void inner_step(CUfunction function) {
  AT("inner"), MUST(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
}

[[gnu::always_inline]] inline void outer_step(CUfunction function) {
  AT("outer"), inner_step(function);
}

}  // namespace model

// Each bit of `path` chooses a call site, so each path is a stack of its own.
static int descend(unsigned path, int depth, const CUlaunchConfig& config, CUfunction function) {
  if (depth == 0) return cuLaunchKernelEx(&config, function, nullptr, nullptr);
  if (path % 2 == 0) return descend(path / 2, depth - 1, config, function);
  return descend(path / 2, depth - 1, config, function);
}

extern "C" {

void start_device() { start(); }

void launch_through_inlined() { AT("holder"), model::outer_step(kernel("bad")); }

// The path has 12 bits, and is also the launch's shared memory.
int launch_along(unsigned path, CUfunction function, unsigned x, unsigned y, CUstream stream) {
  return descend(path, 12, {x, y, 1, 32, 1, 1, path, stream, nullptr, 0}, function);
}

int synchronize() { return cuCtxSynchronize(); }
}
