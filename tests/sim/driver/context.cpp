#include "tests/sim/driver/context.h"

#include <algorithm>

#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/memory.h"
#include "tests/sim/driver/module.h"
#include "tests/sim/driver/script.h"
#include "tests/sim/driver/stream.h"

namespace cudasim {
namespace {

struct Slot {
  std::shared_ptr<Context> life;
};
auto& contexts = *new Handles<CUcontext, Slot>("no such context", CUDA_ERROR_INVALID_CONTEXT);

Context& begin_life(CUcontext handle, CUdevice ordinal, unsigned flags) {
  Context& context = *(contexts[handle].life = std::make_shared<Context>());
  context.handle = handle;
  context.device = ordinal;
  context.flags = flags;
  context.limits = {{CU_LIMIT_STACK_SIZE, 1024},
                    {CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20},
                    {CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20}};
  return context;
}

void activate(Context& context, Charge footprint) {
  context.footprint = std::move(footprint);
  context.legacy_stream = make_stream(context, CU_STREAM_DEFAULT, 0);
  context.alive = true;
}

void end_life(Context& context) {
  retire_work(context);
  abandon_captures(context);
  destroy_streams_and_events(context);
  unload_modules(context);
  free_blocks(context);
  destroy_arrays(context);
  context.footprint = {};
  context.legacy_stream.reset();
  context.per_thread_streams.clear();
  context.alive = false;
}

Context& primary_context(CUdevice ordinal) {
  Device& gpu = device(ordinal);
  if (!gpu.primary) {
    gpu.primary = contexts.add(std::make_shared<Slot>());
    begin_life(gpu.primary, ordinal, 0);
  }
  return *contexts[gpu.primary].life;
}

void reset_primary_context(CUdevice ordinal) {
  Context& context = primary_context(ordinal);
  end_life(context);
  begin_life(context.handle, ordinal, context.flags);
}

CUcontext current_handle() {
  const Thread& thread = this_thread();
  return thread.context_count ? thread.contexts[thread.context_count - 1] : nullptr;
}

void require_flags(unsigned flags) { require((flags & ~CU_CTX_FLAGS_MASK) == 0, "unknown flags"); }

}  // namespace

Context& context_or_current(CUcontext handle) {
  if (handle) return *contexts[handle].life;
  handle = current_handle();
  require(handle != nullptr, "no context is current", CUDA_ERROR_INVALID_CONTEXT);
  const Slot* slot = contexts.find(handle);
  require(slot != nullptr, "the context has been destroyed", CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return *slot->life;
}

Context& current_context() { return context_or_current(nullptr).usable(); }

namespace api {

CUresult cuDevicePrimaryCtxRetain(CUcontext* result, CUdevice ordinal) {
  deref(result);
  Context& context = primary_context(ordinal);
  if (!context.alive) activate(context, charge_overhead(ordinal, script().context_bytes));
  ++device(ordinal).primary_references;
  return answer(result, context.handle);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice ordinal) {
  int& references = device(ordinal).primary_references;
  require(references > 0, "the primary context is not retained", CUDA_ERROR_INVALID_CONTEXT);
  if (--references == 0) reset_primary_context(ordinal);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice ordinal) {
  reset_primary_context(ordinal);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice ordinal, unsigned flags) {
  require_flags(flags);
  primary_context(ordinal).flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice ordinal, unsigned flags) {
  if (primary_context(ordinal).alive) return CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE;
  return api::cuDevicePrimaryCtxSetFlags_v2(ordinal, flags);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned* flags, int* active) {
  answer(flags, primary_context(ordinal).flags);
  return answer(active, primary_context(ordinal).alive);
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  contexts[handle];
  Thread& thread = this_thread();
  require(thread.context_count < Thread::kMaxContexts, "the context stack is full",
          CUDA_ERROR_OUT_OF_MEMORY);
  thread.contexts[thread.context_count++] = handle;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext* popped) {
  require(current_handle() != nullptr, "no context is current", CUDA_ERROR_INVALID_CONTEXT);
  answer_if_asked(popped, current_handle());
  --this_thread().context_count;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  if (handle) contexts[handle];
  if (current_handle()) --this_thread().context_count;
  return handle ? api::cuCtxPushCurrent_v2(handle) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* result) { return answer(result, current_handle()); }

CUresult cuCtxCreate_v2(CUcontext* result, unsigned flags, CUdevice ordinal) {
  deref(result);
  require_flags(flags);
  Charge footprint = charge_overhead(ordinal, script().context_bytes);
  *result = contexts.add(std::make_shared<Slot>());
  activate(begin_life(*result, ordinal, flags), std::move(footprint));
  return api::cuCtxPushCurrent_v2(*result);
}

CUresult cuCtxCreate_v3(CUcontext* result, CUexecAffinityParam*, int affinities, unsigned flags,
                        CUdevice ordinal) {
  if (affinities > 0) return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
  return api::cuCtxCreate_v2(result, flags, ordinal);
}

CUresult cuCtxCreate_v4(CUcontext* result, CUctxCreateParams* options, unsigned flags,
                        CUdevice ordinal) {
  return api::cuCtxCreate_v3(result, nullptr, options ? options->numExecAffinityParams : 0, flags,
                             ordinal);
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
  Context& context = *contexts[handle].life;
  require(device(context.device).primary != handle, "a primary context is released or reset",
          CUDA_ERROR_INVALID_CONTEXT);
  end_life(context);
  contexts.remove(handle);
  if (current_handle() == handle) --this_thread().context_count;
  return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext handle) { return api::cuCtxDestroy_v2(handle); }

CUresult cuCtxGetDevice_v2(CUdevice* result, CUcontext handle) {
  return answer(result, context_or_current(handle).device);
}

CUresult cuCtxGetDevice(CUdevice* result) { return api::cuCtxGetDevice_v2(result, nullptr); }

CUresult cuCtxGetFlags(unsigned* flags) { return answer(flags, context_or_current(nullptr).flags); }

CUresult cuCtxSetFlags(unsigned flags) {
  require_flags(flags);
  current_context().flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  return answer(id, context_or_current(handle).id);
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
  context_or_current(handle);
  return answer(version, 3020);
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
  const auto context = context_or_current(handle).usable().shared_from_this();
  forbid_while_capturing(*context);
  for (const Point& point : unfinished_work(*context)) wait_for(point);
  context->usable();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return api::cuCtxSynchronize_v2(nullptr); }

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  require(limit < CU_LIMIT_MAX, "no such limit", CUDA_ERROR_UNSUPPORTED_LIMIT);
  current_context().limits[limit] = value;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  require(limit < CU_LIMIT_MAX, "no such limit", CUDA_ERROR_UNSUPPORTED_LIMIT);
  return answer(value, current_context().limits[limit]);
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config) {
  current_context().cache_config = config;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCacheConfig(CUfunc_cache* config) {
  return answer(config, current_context().cache_config);
}

CUresult cuCtxGetSharedMemConfig(CUsharedconfig* config) {
  current_context();
  return answer(config, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  current_context();
  answer_if_asked(least, 0);
  answer_if_asked(greatest, kGreatestPriority);
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  Context& context = current_context();
  const Context& peer = *contexts[handle].life;
  require(flags == 0, "flags must be zero");
  if (peer.device == context.device) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  if (std::count(context.peers.begin(), context.peers.end(), peer.id)) {
    return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  }
  context.peers.push_back(peer.id);
  return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext handle) {
  return std::erase(current_context().peers, contexts[handle].life->id)
             ? CUDA_SUCCESS
             : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}

}  // namespace api
}  // namespace cudasim
