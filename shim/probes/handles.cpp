#include "shim/probes/handles.h"

#include <cstddef>
#include <utility>

#include "shim/base/per_process.h"
#include "shim/format/evidence.h"
#include "shim/memory/out_of_memory.h"
#include "shim/objects/thread.h"
#include "shim/probes/cache.h"
#include "shim/probes/libraries.h"
#include "shim/probes/python_exit.h"

namespace gpushim::probes {
namespace {

using format::HandleRecord;
using trace::Urgency;

constexpr size_t kCalls = static_cast<size_t>(HandleCall::kNone);
// Two releases of cuDNN can share a process, and each looks the call up again in one of its parts.
constexpr size_t kTrampolineSets = 4;

// A forked child keeps the wrappers that its parent was given.
constinit std::array<std::array<void*, kTrampolineSets>, kCalls> targets{};

GPUSHIM_PER_PROCESS Lock lock;
// Nobody waits for it, since its holder walks the loader's list.
GPUSHIM_PER_PROCESS Lock module_lock;

// NOLINTBEGIN(bugprone-macro-parentheses): the lists come with their parentheses.
#define GPUSHIM_TRAMPOLINE(name, parameters, arguments)                                          \
  template <size_t Set>                                                                          \
  int trampoline_##name parameters {                                                             \
    void* const target = load_relaxed(targets[static_cast<size_t>(HandleCall::name)][Set]);      \
    return create_handle(HandleCall::name, target,                                               \
                         [&] { return reinterpret_cast<int(*) parameters>(target) arguments; }); \
  }
// NOLINTEND(bugprone-macro-parentheses)
GPUSHIM_HANDLE_CALLS(GPUSHIM_TRAMPOLINE)
#undef GPUSHIM_TRAMPOLINE

template <size_t... Sets>
void* trampoline(HandleCall call, size_t set, std::index_sequence<Sets...> /*sets*/) {
  switch (call) {
#define GPUSHIM_CASE(name, parameters, arguments) \
  case HandleCall::name:                          \
    return reinterpret_cast<void*>(std::array{&trampoline_##name<Sets>...}[set]);
    GPUSHIM_HANDLE_CALLS(GPUSHIM_CASE)
#undef GPUSHIM_CASE
    case HandleCall::kNone:
      break;
  }
  return nullptr;
}

// The driver is asked nothing until the program has made a context.
objects::Context& context_of(Thread& thread) {
  return objects::newest_context() != nullptr ? thread.context() : objects::no_context();
}

uint64_t one_more_than_free(const objects::Context& context) {
  if (context.device < 0) return 0;
  const driver::RelaxedCapture relaxed;
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  const CUresult result = GPUSHIM_DRIVER(cuMemGetInfo_v2)(&free_bytes, &total_bytes);
  return result == CUDA_SUCCESS ? free_bytes + 1 : 0;
}

format::Text file_of(const void* function) {
  static constinit platform::Module module{};
  const std::unique_lock guard(module_lock, std::try_to_lock);
  if (!guard || !platform::find_module(function, module)) return {};
  return trace::text(module.path.data(), Urgency::kError);
}

void add(HandleRecord latest) {
  HandleRecord fresh{};
  fresh.call = latest.call;
  fresh.status = latest.status;
  fresh.device = latest.device;
  const format::Id id =
      trace::intern<HandleRecord, offsetof(HandleRecord, count)>(fresh, Urgency::kFatal);
  if (id == 0) return;
  HandleRecord& kept = *trace::at<HandleRecord>(id);
  const Guard guard(lock);
  latest.count = kept.count;
  kept = latest;
  store_release(kept.count, latest.count + 1);
}

}  // namespace

const char* name_of(HandleCall call) {
  switch (call) {
#define GPUSHIM_CASE(name, parameters, arguments) \
  case HandleCall::name:                          \
    return #name;
    GPUSHIM_HANDLE_CALLS(GPUSHIM_CASE)
#undef GPUSHIM_CASE
    case HandleCall::kNone:
      break;
  }
  return "";
}

HandleCall find_handle_call(std::string_view name) {
  for (size_t index = 0; index < kCalls; ++index) {
    if (name == name_of(static_cast<HandleCall>(index))) return static_cast<HandleCall>(index);
  }
  return HandleCall::kNone;
}

int create_handle(HandleCall call, const void* target, int (*forward)(void*), void* arguments) {
  Thread* const thread = current_thread();
  // A creation inside another comes from a framework's stub, or from the library itself.
  if (thread == nullptr || thread->record->library_entered != 0) return forward(arguments);
  list_libraries();
  watch_python_exit();

  HandleRecord handle{};
  handle.call = trace::text(name_of(call), Urgency::kFatal);
  handle.library = file_of(target);
  handle.thread = thread->id;
  handle.stacks = thread->capture_stacks();
  handle.free_before = one_more_than_free(context_of(*thread));
  handle.entered = platform::now();
  thread->record->library_call = handle.call;
  thread->record->library_stacks = handle.stacks;
  store_release(thread->record->library_entered, handle.entered);

  const memory::HandleCreation creation;
  handle.status = forward(arguments);
  // The library may have forked, and then the child has let go of this trace.
  if (locals.thread != thread) return handle.status;

  if (handle.status != 0) {
    creation.failed();
    note_jit_cache();
  }
  const objects::Context& context = context_of(*thread);
  handle.context = context.id;
  handle.device = context.device;
  handle.free_after = one_more_than_free(context);
  handle.left = platform::now();
  list_libraries();
  add(handle);
  store_release(thread->record->library_entered, 0);
  return handle.status;
}

void* substitute(HandleCall call, void* target) {
  if (call == HandleCall::kNone) return target;
  for (size_t set = 0; set < kTrampolineSets; ++set) {
    void*& kept = targets[static_cast<size_t>(call)][set];
    if (compare_exchange(kept, nullptr, target) || load_relaxed(kept) == target) {
      return trampoline(call, set, std::make_index_sequence<kTrampolineSets>());
    }
  }
  return target;
}

void forget_unloaded_handle_calls() {
  for (auto& sets : targets) {
    for (void*& target : sets) {
      void* const address = load_relaxed(target);
      if (address != nullptr && !platform::is_in_a_module(address)) store_relaxed(target, nullptr);
    }
  }
}

}  // namespace gpushim::probes
