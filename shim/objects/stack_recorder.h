#pragma once

#include "shim/objects/reclaim.h"
#include "shim/stacks/native.h"
#include "shim/stacks/python.h"

namespace gpushim {

// Captures both of a thread's stacks, making room for them if need be.
struct StackRecorder {
  stacks::NativeStacks native;
  stacks::PythonStacks python;

  // `pinned` must be somewhere that a collection looks. After a crash, reading the Python frames
  // may end the process, so the native stack is there first.
  template <trace::Ref (stacks::NativeStacks::*CaptureNative)() = &stacks::NativeStacks::capture>
  format::Stacks capture_into(format::Stacks& pinned) {
    const bool has_room = objects::with_room([&] {
      store_release(pinned.native, (native.*CaptureNative)());
      store_release(pinned.python, python.capture());
    });
    if (!has_room) pinned = {trace::kLost, trace::kLost};
    return pinned;
  }

  void capture_python_into(format::Stacks& pinned) {
    if (!objects::with_room([&] { store_release(pinned.python, python.capture()); })) {
      pinned.python = trace::kLost;
    }
  }
};

}  // namespace gpushim
