// The driver's entry points by name, and the shim's own calls to them.
#pragma once

#include <string_view>

#include "shim/base/atomic.h"
#include "shim/driver/cuda_headers.h"
#include "shim/entry_points.h"

// `GPUSHIM_DRIVER(cuCtxGetCurrent)(&context)` calls the driver directly, so the call is neither
// counted nor recorded. It gives CUDA_ERROR_NOT_SUPPORTED if the driver lacks the function. The
// first use looks the function up, so hold no lock.
#define GPUSHIM_DRIVER(name) gpushim::driver::function<decltype(::name)>(gpushim::EntryPoint::name)

namespace gpushim::driver {

const char* name_of(EntryPoint entry_point);
// As cuInit has, and cudaMalloc has not.
inline bool has_driver_prefix(const char* name) {
  return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}
// kNone if the headers do not declare it.
EntryPoint find_entry_point(std::string_view name);

#pragma GCC visibility push(hidden)
extern std::array<void*, kEntryPointCount + 1> own_functions;
#pragma GCC visibility pop
void* look_up(EntryPoint entry_point);
bool has(EntryPoint entry_point);
// Call when a library has been unloaded.
void forget_functions();

template <typename Function>
Function* function(EntryPoint entry_point) {
  void* address = load_relaxed(own_functions[static_cast<size_t>(entry_point)]);
  return reinterpret_cast<Function*>(address != nullptr ? address : look_up(entry_point));
}

// While this lives, the thread's calls cannot invalidate a capture that is in progress elsewhere.
class RelaxedCapture {
 public:
  RelaxedCapture() : is_exchanged_(exchange()) {}
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    if (is_exchanged_) exchange();
  }

 private:
  bool exchange() {
    return GPUSHIM_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_) == CUDA_SUCCESS;
  }

  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool is_exchanged_;
};

// Makes a context current for as long as this lives.
class PushedContext {
 public:
  explicit PushedContext(CUcontext context)
      : result_(GPUSHIM_DRIVER(cuCtxPushCurrent_v2)(context)) {}
  PushedContext(const PushedContext&) = delete;
  PushedContext& operator=(const PushedContext&) = delete;
  ~PushedContext() {
    CUcontext popped = nullptr;
    if (result_ == CUDA_SUCCESS) GPUSHIM_DRIVER(cuCtxPopCurrent_v2)(&popped);
  }

  CUresult result() const { return result_; }

 private:
  CUresult result_;
};

}  // namespace gpushim::driver
