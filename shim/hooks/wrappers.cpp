#include "shim/hooks/wrappers.h"

#include <atomic>

#include "shim/hooks.h"
#include "shim/hooks/failure.h"
#include "shim/hooks/launch.h"
#include "shim/hooks/transfer.h"

namespace gpushim {
namespace {

[[gnu::noinline, gnu::cold]] bool enter_in_full(EntryPoint entry_point) {
  void* const target = forward_to;
  Thread* const thread = current_thread();
  forward_to = target;
  if (thread == nullptr || thread->record->entry_point != 0) return false;
  locals.ready_counts = nullptr;
  thread->record->entry_point = static_cast<format::Id>(entry_point);
  atomic_add(thread->call_counts[static_cast<size_t>(entry_point)].calls, 1);
  return true;
}

// False if the call is to pass through unrecorded. A call made inside another is not the program's
// own: it comes from the driver, from a framework's loading stub, or from a second preload.
[[gnu::always_inline]] inline bool enter(EntryPoint entry_point) {
  format::CallCountRecord* const counts = locals.ready_counts;
  if (counts == nullptr) [[unlikely]] {
    return enter_in_full(entry_point);
  }
  locals.record->entry_point = static_cast<format::Id>(entry_point);
  locals.ready_counts = nullptr;
  // A signal handler's call must find this one begun.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // A locked addition would wait for all the program's pending writes.
  ++counts[static_cast<size_t>(entry_point)].calls;
  return true;
}

[[gnu::always_inline]] inline CUresult leave(Thread& thread, EntryPoint entry_point,
                                             CUresult result) {
  if (result != CUDA_SUCCESS) [[unlikely]] {
    record_failure(thread, entry_point, result);
  }
  thread.record->entry_point = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  locals.ready_counts = locals.own_counts;
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the lists come with their parentheses.
#define GPUSHIM_WRAP(symbol, is_per_thread, arguments, body, target)                              \
  if (!enter(EntryPoint::symbol)) return reinterpret_cast<decltype(&::symbol)>(target) arguments; \
  const Call call = {*locals.thread, target, EntryPoint::symbol, is_per_thread};                  \
  return leave(call.thread, EntryPoint::symbol, body);

#define GPUSHIM_WRAPPER(symbol, is_per_thread, parameters, arguments, body) \
  [[gnu::noinline]] CUresult wrapper::symbol parameters {                   \
    GPUSHIM_WRAP(symbol, is_per_thread, arguments, body, forward_to)        \
  }
#include "shim/wrappers.inc"
#undef GPUSHIM_WRAPPER

#define GPUSHIM_WRAPPER(symbol, is_per_thread, parameters, arguments, body)                    \
  [[gnu::hot]] static CUresult direct_##symbol parameters {                                    \
    GPUSHIM_WRAP(symbol, is_per_thread, arguments, body,                                       \
                 load_relaxed(trampoline_targets[0][static_cast<size_t>(EntryPoint::symbol)])) \
  }
#include "shim/hot_wrappers.inc"
#undef GPUSHIM_WRAPPER
// NOLINTEND(bugprone-macro-parentheses)

void* direct_entry(EntryPoint entry_point) {
#define GPUSHIM_WRAPPER(symbol, is_per_thread, parameters, arguments, body) \
  if (entry_point == EntryPoint::symbol) return reinterpret_cast<void*>(&direct_##symbol);
#include "shim/hot_wrappers.inc"
  return nullptr;
}

}  // namespace gpushim
