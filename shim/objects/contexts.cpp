#include "shim/objects/contexts.h"

#include "shim/base/arena.h"
#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/trace/progress.h"

namespace gpushim::objects {
namespace {

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Context*> contexts;
GPUSHIM_PER_PROCESS Context* newest = nullptr;
GPUSHIM_PER_PROCESS Context nowhere{};

int32_t device_of(CUcontext handle) {
  const driver::PushedContext pushed(handle);
  CUdevice device = -1;
  if (pushed.result() == CUDA_SUCCESS) GPUSHIM_DRIVER(cuCtxGetDevice)(&device);
  return device;
}

// The first context's record is evidence, and so is a broken one's.
format::Id take_over_record(const format::ContextRecord& fresh) {
  for (Context* old = newest; old != nullptr; old = old->older) {
    if (old->id <= 1 || !old->is_destroyed || old->device != fresh.device ||
        old->record == &old->untraced || load_relaxed(old->record->is_broken) != 0) {
      continue;
    }
    format::ContextRecord& record = *old->record;
    old->untraced = record;
    store_release(old->record, &old->untraced);
    fetch_max(record.finished_before, trace::raise_epoch());
    record.created = fresh.created;
    record.creation_stacks = fresh.creation_stacks;
    store_release(record.destroyed, 0);
    return old->id;
  }
  return 0;
}

format::Id add_record(const format::ContextRecord& fresh) {
  const format::Id reused =
      trace::is_full(format::Section::kContexts) ? take_over_record(fresh) : 0;
  return reused != 0 ? reused : trace::append(fresh, trace::Urgency::kFatal);
}

Context& add(CUcontext handle, int32_t device, format::Stacks stacks, bool is_traced) {
  const Guard guard(lock);
  if (Context* known = contexts.get(key_of(handle))) return *known;
  auto* context = make_zeroed_forever<Context>();
  if (context == nullptr) return no_context();
  context->handle = handle;
  context->device = device;
  if (is_traced) context->id = add_record({device, 0, 0, platform::now(), stacks, 0, 0});
  context->record =
      context->id != 0 ? trace::at<format::ContextRecord>(context->id) : &context->untraced;
  context->older = newest;
  store_release(newest, context);
  contexts.set(key_of(handle), context);
  return *context;
}

}  // namespace

Context& no_context() {
  if (load_acquire(nowhere.record) == nullptr) {
    store_relaxed(nowhere.device, -1);
    store_release(nowhere.record, &nowhere.untraced);
  }
  return nowhere;
}

Context* known_context(CUcontext handle) {
  if (Context* known = contexts.peek(key_of(handle))) return known;
  const Guard guard(lock);
  return contexts.get(key_of(handle));
}

Context& find_context(CUcontext handle) {
  if (handle == nullptr) return no_context();
  if (Context* known = known_context(handle)) return *known;
  // A handle that the driver will not take is no context, however the program came by it.
  const int32_t device = device_of(handle);
  return device >= 0 ? add(handle, device, {}, true) : no_context();
}

Context& add_context(CUcontext handle, int32_t device, format::Stacks stacks) {
  return handle != nullptr ? add(handle, device, stacks, true) : no_context();
}

void add_green_context(CUcontext handle) {
  if (handle != nullptr) add(handle, device_of(handle), {}, false);
}

void retire_context(Context& context) {
  if (&context == &nowhere) return;
  const Guard guard(lock);
  if (atomic_exchange(context.is_destroyed, true)) return;
  store_relaxed(context.record->destroyed, 1);
  contexts.take(key_of(context.handle));
}

Context* newest_context() { return load_acquire(newest); }

}  // namespace gpushim::objects
