// The way in for programs that are linked to the driver.
#include "shim/hooks/wrappers.h"
#include "shim/platform/linux/binding.h"
#include "shim/platform/linux/loader.h"

// The usual case is apart from the first call's, so that it needs no frame and ends in a jump.
#define GPUSHIM_WRAPPER(symbol, is_per_thread, parameters, arguments, body)                   \
  [[gnu::noinline]] static CUresult bind_##symbol parameters {                                \
    gpushim::forward_to = gpushim::platform::bind(gpushim::EntryPoint::symbol, calling_code); \
    return gpushim::wrapper::symbol arguments;                                                \
  }                                                                                           \
  GPUSHIM_EXPORT CUresult symbol parameters {                                                 \
    constexpr auto kIndex = static_cast<size_t>(gpushim::EntryPoint::symbol);                 \
    void* const bound = gpushim::load_relaxed(gpushim::platform::global_targets[kIndex]);     \
    if (bound == nullptr) {                                                                   \
      calling_code = __builtin_return_address(0);                                             \
      return bind_##symbol arguments;                                                         \
    }                                                                                         \
    gpushim::forward_to = bound;                                                              \
    return gpushim::wrapper::symbol arguments;                                                \
  }

static constinit thread_local const void* calling_code = nullptr;

#include "shim/wrappers.inc"
