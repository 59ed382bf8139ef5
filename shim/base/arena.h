// Memory that is never unmapped, so that a pointer to it is good for as long as the process lives.
#pragma once

#include <cstddef>

namespace gpushim {

// Zeroed, and on cache lines of its own. Null if the system has none to give.
void* allocate_forever(size_t size);

// For what comes and goes. A block that is given back serves the next request of its size.
inline constexpr size_t kLargestReusable = size_t{16} << 10;
// Not zeroed. `size` is from 1 to that.
void* allocate_reusable(size_t size);
void give_back(void* block, size_t size);

// For types whose initial value is all zero bytes. It touches no page.
template <typename T>
T* make_zeroed_forever(size_t count = 1) {
  return static_cast<T*>(allocate_forever(count * sizeof(T)));
}

}  // namespace gpushim
