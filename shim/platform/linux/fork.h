#pragma once

namespace gpushim::platform {

// Makes a forked child start afresh, with a trace of its own if it uses CUDA.
void watch_forks();

// No other thread forks while this lives. Walking the loaded modules and unwinding hold locks of
// glibc's and libunwind's, which would stay locked for ever in the child.
class ForkExcluded {
 public:
  ForkExcluded();
  ForkExcluded(const ForkExcluded&) = delete;
  ForkExcluded& operator=(const ForkExcluded&) = delete;
  ~ForkExcluded();
};

}  // namespace gpushim::platform
