#include "tests/sim/driver/stream.h"

#include <algorithm>

#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/operation.h"

namespace cudasim {
namespace {

using Clock = std::chrono::steady_clock;

auto& streams = *new Handles<CUstream, Stream>("no such stream");

// Only the stream's own work: NVIDIA does not promise that waiting for the legacy stream also
// waits for blocking streams on which none of its work depends.
Point point_to_await(CUstream handle) {
  const auto stream = find_stream(handle);
  forbid_capture_of(*stream);
  forbid_unsafe_call();
  return stream->tail();
}

// Null if the event stands for no work.
Point point_to_await(CUevent handle) {
  const Event& event = events[handle];
  event.context->usable();
  if (event.capture && !event.capture->ended) {
    invalidate(*event.capture, CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture");
  }
  forbid_unsafe_call();
  return event.point;
}

Operation event_operation(CUgraphNodeType type, CUevent event) {
  CUgraphNodeParams params = node_params(type);
  (type == CU_GRAPH_NODE_TYPE_WAIT_EVENT ? params.eventWait.event : params.eventRecord.event) =
      event;
  return make_operation(params);
}

}  // namespace

std::shared_ptr<Stream> make_stream(Context& context, unsigned flags, int priority) {
  auto stream = std::make_shared<Stream>();
  stream->context = context.shared_from_this();
  stream->flags = flags;
  stream->priority = std::clamp(priority, kGreatestPriority, 0);
  return stream;
}

std::shared_ptr<Stream> find_stream(CUstream handle) {
  if (!handle) handle = this_thread().per_thread_call ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) return current_context().legacy_stream;
  if (handle == CU_STREAM_PER_THREAD) {
    Context& context = current_context();
    auto& stream = context.per_thread_streams[this_thread().id];
    if (!stream) stream = make_stream(context, CU_STREAM_DEFAULT, 0);
    return stream;
  }
  streams[handle].context->usable();
  return streams.share(handle);
}

void record_event(Event& event, Stream& stream) {
  event.capture = stream.capture;
  event.frontier = stream.frontier;
  event.point = {};
  if (stream.capture) return;
  event.time = std::make_shared<Clock::time_point>();
  enqueue(stream, {.effect = [time = event.time](CUresult) {
            *time = Clock::now();
            return CUDA_SUCCESS;
          }});
  event.point = stream.tail();
}

void enqueue_event_wait(Stream& stream, const Event& event) {
  if (event.point.stream) enqueue(stream, {.after = {event.point}});
}

void destroy_streams_and_events(const Context& context) {
  const auto owned = [&](const auto& object) { return object.context.get() == &context; };
  streams.remove_if(owned);
  events.remove_if(owned);
}

namespace api {

CUresult cuStreamCreateWithPriority(CUstream* result, unsigned flags, int priority) {
  deref(result);
  require(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
  return answer(result, streams.add(make_stream(current_context(), flags, priority)));
}

CUresult cuStreamCreate(CUstream* result, unsigned flags) {
  return api::cuStreamCreateWithPriority(result, flags, 0);
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  Stream& stream = streams[handle];
  stream.context->usable();
  if (stream.capture && stream.capture->origin == &stream) abandon_capture(*stream.capture);
  streams.remove(handle);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream handle, int* priority) {
  return answer(priority, find_stream(handle)->priority);
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
  return answer(flags, find_stream(handle)->flags);
}

CUresult cuStreamGetId(CUstream handle, unsigned long long* id) {
  return answer(id, find_stream(handle)->id);
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice* result) {
  return answer(result, find_stream(handle)->context->device);
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* result) {
  return answer(result, find_stream(handle)->context->handle);
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext* result, CUgreenCtx* green) {
  answer_if_asked(green, nullptr);
  return api::cuStreamGetCtx(handle, result);
}

CUresult cuStreamSetAttribute(CUstream handle, CUstreamAttrID id, const CUstreamAttrValue* value) {
  find_stream(handle)->attributes[id] = deref(value);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetAttribute(CUstream handle, CUstreamAttrID id, CUstreamAttrValue* value) {
  return answer(value, find_stream(handle)->attributes[id]);
}

CUresult cuStreamSynchronize(CUstream handle) {
  wait_for(point_to_await(handle));
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) { return poll(point_to_await(handle)); }

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  require(flags <= CU_EVENT_WAIT_EXTERNAL, "unknown flags");
  const auto stream = stream_for_work(handle);
  if (flags == CU_EVENT_WAIT_EXTERNAL) {
    require(stream->capture != nullptr, "the flag needs a capture", CUDA_ERROR_ILLEGAL_STATE);
    submit(*stream, event_operation(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
  } else if (!wait_in_capture(*stream, events[event])) {
    enqueue_event_wait(*stream, events[event]);
  }
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
  CUgraphNodeParams params = node_params(CU_GRAPH_NODE_TYPE_HOST);
  params.host.fn = function;
  params.host.userData = data;
  submit(*stream_for_work(handle), make_operation(params));
  return CUDA_SUCCESS;
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* data,
                             unsigned flags) {
  require(callback && flags == 0, "needs a callback, and flags of zero");
  const auto stream = stream_for_work(handle);
  forbid_capture_of(*stream);
  enqueue(*stream, {.kind = Work::kCallback, .effect = [=](CUresult status) {
                      callback(handle, status, data);
                      return CUDA_SUCCESS;
                    }});
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* result, unsigned flags) {
  deref(result);
  require(flags < 2 * CU_EVENT_INTERPROCESS, "unknown flags");
  auto event = std::make_shared<Event>();
  event->context = current_context().shared_from_this();
  event->flags = flags;
  return answer(result, events.add(std::move(event)));
}

CUresult cuEventDestroy_v2(CUevent handle) {
  events[handle].context->usable();
  events.remove(handle);
  return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream handle, unsigned flags) {
  require(flags <= CU_EVENT_RECORD_EXTERNAL, "unknown flags");
  const auto stream = stream_for_work(handle);
  require(events[event].context == stream->context, "the event is of another context",
          CUDA_ERROR_INVALID_HANDLE);
  if (flags == CU_EVENT_RECORD_EXTERNAL) {
    require(stream->capture != nullptr, "the flag needs a capture", CUDA_ERROR_ILLEGAL_STATE);
    submit(*stream, event_operation(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
  } else {
    record_event(events[event], *stream);
  }
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return api::cuEventRecordWithFlags(event, handle, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuEventSynchronize(CUevent handle) {
  if (const Point point = point_to_await(handle); point.stream) wait_for(point);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle) {
  const Point point = point_to_await(handle);
  return point.stream ? poll(point) : CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  for (CUevent handle : {start, end}) {
    const Point point = point_to_await(handle);
    require(point.stream && (events[handle].flags & CU_EVENT_DISABLE_TIMING) == 0,
            "the event holds no time", CUDA_ERROR_INVALID_HANDLE);
    if (poll(point) != CUDA_SUCCESS) return CUDA_ERROR_NOT_READY;
  }
  const std::chrono::duration<float, std::milli> elapsed = *events[end].time - *events[start].time;
  return answer(milliseconds, elapsed.count());
}

}  // namespace api
}  // namespace cudasim
