// GCC turns each use of a thread_local into a call of __emutls_get_address. The one in its library
// takes a lock, calls malloc, and frees the variables before a thread's last calls. This one hands
// out places in a block of Windows' own thread-local storage.
#include <cstddef>

#include "shim/base/atomic.h"
#include "shim/platform/windows/win32.h"

extern "C" {
// The linker gathers the .tls sections between these, and the loader gives each thread a copy.
extern char* _tls_start;
extern ULONG _tls_index;
}

namespace {

constexpr size_t kAlignment = 16;
// In capitals, so that it sorts before the last of them, .tls$ZZZ.
[[gnu::section(".tls$GPUSHIM"), gnu::used]] alignas(kAlignment) std::array<char, 1024> block{};
constinit size_t used = 0;

// As GCC lays it out.
struct Variable {
  size_t size;
  size_t alignment;
  size_t offset;
  // Null, or as many bytes.
  const char* initial_value;
};

[[gnu::noinline]] size_t place(Variable& variable) {
  const size_t size = (variable.size + kAlignment - 1) / kAlignment * kAlignment;
  const size_t end = gpushim::atomic_add(used, size);
  const std::string_view initial(variable.initial_value,
                                 variable.initial_value != nullptr ? variable.size : 0);
  // Either would be a mistake in the shim's source, which the first test run meets.
  if (end > block.size() || initial.find_first_not_of('\0') != initial.npos) __builtin_trap();
  const size_t start = reinterpret_cast<size_t>(&block) - reinterpret_cast<size_t>(&_tls_start);
  gpushim::compare_exchange(variable.offset, 0, start + end - size);
  return gpushim::load_relaxed(variable.offset);
}

}  // namespace

extern "C" void* __emutls_get_address(void* descriptor) {
  constexpr DWORD kStorageInThreadBlock = 0x58;
  auto& variable = *static_cast<Variable*>(descriptor);
  const size_t offset = gpushim::load_relaxed(variable.offset);
  char* const copy = reinterpret_cast<char**>(__readgsqword(kStorageInThreadBlock))[_tls_index];
  return copy + (offset != 0 ? offset : place(variable));
}
