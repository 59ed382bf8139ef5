// Recognises the allocator of TensorFlow and XLA on the stack. When it is refused a region it asks
// for nine tenths as much, down to what its array needs, and may then make a second pass.
#pragma once

#include <string_view>

namespace gpushim::memory {

struct AllocatorCall {
  enum class Pass { kUnknown, kFirst, kRetry };

  // format::kTensorFlow or format::kXla; empty for any other caller.
  std::string_view owner;
  // Known only where a refused first pass is sure to be followed by a second.
  Pass pass;
  // Old allocators back off once in their life. A stripped one does not say.
  bool always_backs_off;
};

// Call on the allocating thread. It unwinds, so it is only for large requests.
AllocatorCall find_allocator_call();

}  // namespace gpushim::memory
