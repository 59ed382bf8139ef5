// The driver's contexts, by handle.
#pragma once

#include <span>

#include "shim/driver/driver.h"
#include "shim/format/work.h"

namespace gpushim::objects {

struct Stream;

// One life of a context: a handle that is destroyed or reset, and used again, gets another.
struct Context {
  CUcontext handle;
  int32_t device;
  // Zero for a green context, which breaks along with its primary one, and if the trace is full.
  // Work in such a context is a suspect for a fault anywhere.
  format::Id id;
  format::ContextRecord* record;
  bool is_destroyed;
  Stream* legacy_stream;
  bool has_blocking_streams;
  Context* older;

  // The memory that this context's streams write their markers to: see hooks/markers.h.
  uint32_t* markers;
  CUdeviceptr markers_on_device;
  bool has_tried_markers;
  bool has_lost_markers;

  // Whether the latest work went to the legacy stream, or to a stream that is ordered with it.
  bool was_last_on_legacy;
  format::ContextRecord untraced;
};

// Stands for the context of a call that has none. It is never destroyed.
Context& no_context();

// Finds a live context, or adds one that was made out of the shim's sight.
Context& find_context(CUcontext handle);
// Null if the handle is not that of a live context.
Context* known_context(CUcontext handle);

Context& add_context(CUcontext handle, int32_t device, format::Stacks stacks);
void add_green_context(CUcontext handle);
void retire_context(Context& context);

// The head of a list through `older`, which holds the destroyed ones too.
Context* newest_context();

// Asks the driver each time, since a library may switch contexts through its private entry points.
[[gnu::always_inline]] inline CUcontext current_handle() {
  CUcontext handle = nullptr;
  GPUSHIM_DRIVER(cuCtxGetCurrent)(&handle);
  return handle;
}

[[gnu::always_inline]] inline bool is_current(const Context& context) {
  return current_handle() == context.handle;
}

inline Context& current_context(Context*& last) {
  CUcontext handle = current_handle();
  if (last == nullptr || last->handle != handle || load_relaxed(last->is_destroyed)) [[unlikely]] {
    last = &find_context(handle);
  }
  return *last;
}

}  // namespace gpushim::objects
