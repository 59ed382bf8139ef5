// 512 call sites, each with its own kernel and a native stack of 60 frames, visited in mixed order.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <cstdint>

namespace bench {

inline constexpr int kSites = 512;
inline constexpr int kDepth = 60;

// The runtime, and so nearly every program, calls through an address that it looked up.
template <typename Function>
Function* look_up(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

class CallSites {
 public:
  enum Mode { kBare, kUnwind, kShim };

  // Makes a context and the kernels. Construct it in the function that calls `launch`.
  CallSites(Mode mode, CUstream stream);

  void launch();
  // The same sites follow again, in the same order.
  void begin_again(Mode mode) {
    mode_ = mode;
    random_ = 1;
  }

  // For the frames of the chain.
  struct Visit {
    const CallSites& sites;
    unsigned site;
    int frames_left;
  };
  Mode mode() const { return mode_; }
  CUstream stream() const { return stream_; }
  CUfunction kernel(unsigned site) const { return kernels_[site]; }

 private:
  Mode mode_;
  CUstream stream_;
  std::array<CUfunction, kSites> kernels_{};
  int frames_ = 0;
  uint64_t random_ = 1;
};

CUstream new_stream();

}  // namespace bench
