// The lives of streams and events.
#include "shim/hooks.h"
#include "shim/objects/events.h"

namespace gpushim {
namespace {

CUresult created(const Call& call, CUresult result, const CUstream* stream, unsigned flags) {
  if (result != CUDA_SUCCESS || stream == nullptr) return result;
  const bool blocks = (flags & CU_STREAM_NON_BLOCKING) == 0;
  objects::add_stream(*stream, call.thread.context(),
                      blocks ? format::StreamKind::kBlocking : format::StreamKind::kNonBlocking);
  return result;
}

}  // namespace

CUresult hook::cuStreamCreate(const Call& call, CUstream* stream, unsigned flags) {
  return created(call, call.forward(stream, flags), stream, flags);
}

CUresult hook::cuStreamCreateWithPriority(const Call& call, CUstream* stream, unsigned flags,
                                          int priority) {
  return created(call, call.forward(stream, flags, priority), stream, flags);
}

CUresult hook::cuGreenCtxStreamCreate(const Call& call, CUstream* stream, CUgreenCtx context,
                                      unsigned flags, int priority) {
  const CUresult result = call.forward(stream, context, flags, priority);
  if (result == CUDA_SUCCESS && stream != nullptr) {
    objects::add_stream(*stream, objects::no_context(), format::StreamKind::kNonBlocking);
  }
  return result;
}

CUresult hook::cuStreamDestroy(const Call& call, CUstream handle) {
  const objects::Stream* stream = objects::created_streams.peek(key_of(handle));
  objects::Context* context = stream != nullptr ? stream->context : nullptr;
  objects::retire_stream(handle);
  const CUresult result = call.forward(handle);
  if (result != CUDA_SUCCESS) call.thread.subject.context = context;
  return result;
}

// A handle also comes free when its context is destroyed.
CUresult hook::cuEventCreate(const Call& call, CUevent* event, unsigned flags) {
  const CUresult result = call.forward(event, flags);
  if (result == CUDA_SUCCESS && event != nullptr) objects::forget_event(*event);
  return result;
}

CUresult hook::cuEventDestroy(const Call& call, CUevent event) {
  objects::forget_event(event);
  return call.forward(event);
}

CUresult hook::cuCtxRecordEvent(const Call& call, CUcontext context, CUevent event) {
  objects::clear_event(event);
  return call.forward(context, event);
}

CUresult hook::cuGreenCtxRecordEvent(const Call& call, CUgreenCtx context, CUevent event) {
  objects::clear_event(event);
  return call.forward(context, event);
}

CUresult hook::cuIpcGetEventHandle(const Call& call, CUipcEventHandle* shared, CUevent event) {
  objects::distrust_event(event);
  return call.forward(shared, event);
}

CUresult hook::cuIpcOpenEventHandle(const Call& call, CUevent* event, CUipcEventHandle shared) {
  const CUresult result = call.forward(event, shared);
  if (result == CUDA_SUCCESS && event != nullptr) objects::distrust_event(*event);
  return result;
}

}  // namespace gpushim
