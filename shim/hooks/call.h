// A call of the program's, on its way to the driver.
#pragma once

#include "shim/objects/thread.h"

namespace gpushim {

// The call to the driver with its arguments, for code that serves many signatures. It refers to a
// lambda, so it must not outlive the expression that made it.
class Forwarder {
 public:
  template <typename Lambda>
  explicit Forwarder(const Lambda& lambda)
      : lambda_(&lambda),
        invoke_([](const void* own) { return (*static_cast<const Lambda*>(own))(); }) {}

  CUresult operator()() const { return invoke_(lambda_); }

 private:
  const void* lambda_;
  CUresult (*invoke_)(const void*);
};

struct Call {
  Thread& thread;
  // The function that the program would have reached without the shim.
  void* target;
  EntryPoint entry_point;
  // A _ptsz or _ptds entry point, to which a null stream means the thread's own.
  bool is_per_thread;

  // The arguments must have exactly the types of the entry point's parameters.
  template <typename... Arguments>
  CUresult forward(Arguments... arguments) const {
    return reinterpret_cast<CUresult (*)(Arguments...)>(target)(arguments...);
  }

  // The same, but a failure is put down to the stream's context and not the current one.
  template <typename... Arguments>
  CUresult forward_on(CUstream handle, Arguments... arguments) const {
    const CUresult result = forward(arguments...);
    if (result != CUDA_SUCCESS) [[unlikely]] {
      return blame_on_handle(result, handle, is_per_thread);
    }
    return result;
  }

  void blame_on(const objects::Stream& stream) const {
    thread.subject.context = stream.context;
    thread.subject.stream = stream.serial;
  }

  objects::Stream& stream(CUstream handle) const {
    if (!objects::is_default_stream(handle)) {
      objects::Stream* known = objects::created_streams.peek(key_of(handle));
      return known != nullptr ? *known : objects::find_stream(handle);
    }
    objects::Context& context = thread.context();
    if (handle == CU_STREAM_PER_THREAD || (handle == nullptr && is_per_thread)) {
      return objects::per_thread_stream(context, thread.per_thread_streams);
    }
    objects::Stream* legacy = load_acquire(context.legacy_stream);
    return legacy != nullptr ? *legacy : objects::legacy_stream(context);
  }

 private:
  // It finds the thread again and returns `result`, so that a wrapper need keep neither.
  [[gnu::noinline, gnu::cold]] static CUresult blame_on_handle(CUresult result, CUstream handle,
                                                               bool is_per_thread) {
    const Call call = {*locals.thread, nullptr, EntryPoint::kNone, is_per_thread};
    call.blame_on(call.stream(handle));
    return result;
  }
};

}  // namespace gpushim
