// Waits and queries, and what each one proves. A proof covers only what was queued before it began.
#include "shim/hooks.h"
#include "shim/hooks/operation.h"
#include "shim/objects/events.h"

namespace gpushim {
namespace {

using objects::StreamPoint;

struct Awaited {
  objects::Context& context;
  uint64_t stream;
  const void* handle;
  format::Epoch entered;
};

template <typename... Arguments>
CUresult wait(const Call& call, const Awaited& awaited, Arguments... arguments) {
  const Event event(call, {format::EventKind::kSynchronize,
                           0,
                           call.thread.capture_stacks(),
                           awaited.stream,
                           awaited.context,
                           awaited.entered,
                           {.duration = {0, key_of(awaited.handle)}}});
  const CUresult result = call.forward(arguments...);
  event.record().detail.duration.nanoseconds = event.elapsed();
  call.thread.record->waited_ns += event.record().detail.duration.nanoseconds;
  return event.finish(result);
}

template <typename... Arguments>
CUresult wait_for_context(const Call& call, objects::Context& context, Arguments... arguments) {
  const format::Epoch entered = trace::raise_epoch();
  const CUresult result = wait(call, {context, 0, context.handle, entered}, arguments...);
  if (result == CUDA_SUCCESS) fetch_max(context.record->finished_before, entered);
  return result;
}

// Another thread may have recorded the event again before the driver looked at it.
void prove_by_event(CUevent event, const StreamPoint& point) {
  if (point.serial != 0 && objects::point_of(event) == point) objects::prove_reached(point);
}

// An event that stands for nothing may belong to any context.
objects::Context& context_of(const StreamPoint& point) {
  const bool is_known = point.serial != 0 && load_acquire(point.stream->serial) == point.serial;
  return is_known ? *point.stream->context : objects::no_context();
}

template <typename Forward>
CUresult queue_wait(const Call& call, objects::Stream& stream, CUevent awaited,
                    const StreamPoint& point, Forward forward) {
  const Event wait(call, {format::EventKind::kStreamWait,
                          0,
                          {},
                          stream.serial,
                          *stream.context,
                          enter_stream(stream),
                          {.wait = {point.serial, point.epoch}}});
  const CUresult result = forward();
  if (objects::point_of(awaited) != point) wait.record().detail.wait = {};
  wait.finish(result);
  fetch_max(stream.last_left, wait.record().left);
  return result;
}

template <typename... Flags>
CUresult record_event(const Call& call, CUevent event, CUstream handle, Flags... flags) {
  objects::Stream& stream = call.stream(handle);
  const bool is_captured = capture_of(stream).has_value();
  if (is_captured && ((flags & CU_EVENT_RECORD_EXTERNAL) | ... | 0) != 0) {
    objects::distrust_event(event);
  }
  const uint64_t ticket = objects::begin_recording(event);
  const StreamPoint point = {&stream, stream.serial, trace::raise_epoch()};
  const auto forward = [&] { return call.forward_on(handle, event, handle, flags...); };
  const CUresult result = !is_captured && objects::is_ordered_with_others(stream)
                              ? queue_wait(call, stream, nullptr, {}, forward)
                              : forward();
  objects::end_recording(event, ticket,
                         result == CUDA_SUCCESS && !is_captured ? point : StreamPoint{});
  return result;
}

}  // namespace

CUresult hook::cuCtxSynchronize(const Call& call) {
  return wait_for_context(call, call.thread.context());
}

CUresult hook::cuCtxSynchronize_v2(const Call& call, CUcontext handle) {
  objects::Context* named =
      handle != nullptr ? objects::known_context(handle) : &call.thread.context();
  return wait_for_context(call, named != nullptr ? *named : objects::no_context(), handle);
}

CUresult hook::cuStreamSynchronize(const Call& call, CUstream handle) {
  objects::Stream& stream = call.stream(handle);
  const StreamPoint point = {&stream, stream.serial, trace::raise_epoch()};
  const CUresult result = wait(call, {*stream.context, stream.serial, handle, point.epoch}, handle);
  if (result == CUDA_SUCCESS) objects::prove_drained(point);
  return result;
}

CUresult hook::cuStreamQuery(const Call& call, CUstream handle) {
  objects::Stream& stream = call.stream(handle);
  const StreamPoint point = {&stream, stream.serial, trace::raise_epoch()};
  const CUresult result = call.forward_on(handle, handle);
  if (result == CUDA_SUCCESS) objects::prove_drained(point);
  return result;
}

CUresult hook::cuEventSynchronize(const Call& call, CUevent event) {
  const StreamPoint point = objects::point_of(event);
  const CUresult result =
      wait(call, {context_of(point), point.serial, event, trace::epoch()}, event);
  if (result == CUDA_SUCCESS) prove_by_event(event, point);
  return result;
}

CUresult hook::cuEventQuery(const Call& call, CUevent event) {
  const StreamPoint point = objects::point_of(event);
  const CUresult result = call.forward(event);
  if (result == CUDA_SUCCESS) {
    prove_by_event(event, point);
  } else {
    call.thread.subject.context = &context_of(point);
    call.thread.subject.stream = point.serial;
  }
  return result;
}

// It succeeds only if both events have completed.
CUresult hook::cuEventElapsedTime(const Call& call, float* milliseconds, CUevent start,
                                  CUevent end) {
  const StreamPoint start_point = objects::point_of(start);
  const StreamPoint end_point = objects::point_of(end);
  const CUresult result = call.forward(milliseconds, start, end);
  if (result == CUDA_SUCCESS) {
    prove_by_event(start, start_point);
    prove_by_event(end, end_point);
  }
  return result;
}

CUresult hook::cuEventRecord(const Call& call, CUevent event, CUstream stream) {
  return record_event(call, event, stream);
}

CUresult hook::cuEventRecordWithFlags(const Call& call, CUevent event, CUstream stream,
                                      unsigned flags) {
  return record_event(call, event, stream, flags);
}

CUresult hook::cuStreamWaitEvent(const Call& call, CUstream handle, CUevent event, unsigned flags) {
  objects::Stream& stream = call.stream(handle);
  const StreamPoint point = objects::point_of(event);
  const auto forward = [&] { return call.forward_on(handle, handle, event, flags); };
  if (point.serial == 0 || capture_of(stream)) return forward();
  return queue_wait(call, stream, event, point, forward);
}

}  // namespace gpushim
