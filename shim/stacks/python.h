// Python stacks, read as plain memory. Frameworks release the GIL before they launch, and taking it
// inside a driver call can deadlock; but a thread inside a native call cannot change its own
// frames.
#pragma once

#include "shim/trace/trace.h"

namespace gpushim::stacks {

// Looks for CPython in the process, unless it has been found. The trace must have begun.
void find_interpreter();

// Call on Python's main thread, whose stacks then cost a little less.
void note_main_python_thread();

// Call on the thread that is about to finalise Python, which frees the frames of daemon threads
// while they run on. It waits for those that are reading theirs.
void stop_python_stacks_of_other_threads();

// Captures one thread's Python stacks. All zero bytes is its initial state.
class PythonStacks {
 public:
  // The id of the calling thread's innermost frame, or 0 if it has none.
  format::Id capture(trace::Urgency urgency);

 private:
  format::Id read_frames(const char* thread, trace::Urgency urgency);
  format::Id record_frames(const char* top, trace::Urgency urgency);

  std::array<const char*, format::kMaxStackDepth> frames_;
};

}  // namespace gpushim::stacks
