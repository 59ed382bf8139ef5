#pragma once

#include <cstring>

#include "shim/hooks/call.h"
#include "shim/trace/progress.h"

namespace gpushim {

// A call that has an event in the ring. The event is written before the driver is called, so that a
// call which never returns is there too.
class Event {
 public:
  struct Start {
    format::EventKind kind;
    uint8_t flags;
    const format::Stacks& stacks;
    uint64_t stream;
    objects::Context& context;
    format::Epoch entered;
    const format::EventDetail& detail;
    format::Id context_id = context.id;
  };

  [[gnu::always_inline]] Event(const Call& call, const Start& start)
      : Event(call, call.thread.ring.next(), start) {}

  // `slot` is the ring's next. Taking it before `start` is gathered spares registers.
  [[gnu::always_inline]] Event(const Call& call, format::EventRecord& slot, const Start& start)
      : thread_(call.thread), record_(slot), context_(start.context) {
    // In this order, and with the stacks copied whole, a launch takes the fewest instructions.
    // The context, and a result of zero.
    const uint64_t context_and_result = start.context_id;
    std::memcpy(&record_.context, &context_and_result, sizeof context_and_result);
    record_.stream = start.stream;
    record_.entered = start.entered;
    record_.detail = start.detail;
    record_.left = 0;
    const uint32_t kind_flags_and_entry_point = static_cast<uint32_t>(start.kind) |
                                                start.flags << 8 |
                                                static_cast<uint32_t>(call.entry_point) << 16;
    std::memcpy(&record_.kind, &kind_flags_and_entry_point, sizeof kind_flags_and_entry_point);
    record_.thread = thread_.id;
    std::memcpy(&record_.stacks, &start.stacks, sizeof start.stacks);
    const format::Time now = record_.time = thread_.clock.now();
    format::ThreadRecord& in_call = *thread_.record;
    std::memcpy(&in_call.stacks, &start.stacks, sizeof start.stacks);
    store_release(in_call.entered, now);
    thread_.ring.publish();
  }

  // For what only the call's result tells, such as an address. Fill it in before `finish`.
  format::EventRecord& record() const { return record_; }

  [[gnu::always_inline]] CUresult finish(CUresult result) const {
    if (result != CUDA_SUCCESS) [[unlikely]] {
      return fail(result, context_);
    }
    leave();
    return result;
  }

  // `finish` is one of these two. This one returns the event's `left`.
  [[gnu::always_inline]] format::Epoch leave() const {
    const format::Epoch left = trace::epoch();
    store_release(record_.left, left);
    thread_.record->entered = 0;
    return left;
  }

  [[gnu::always_inline]] CUresult fail(CUresult result, objects::Context& context) const {
    record_.result = result;
    thread_.subject = {&context, record_.stream, record_.kind, record_.detail};
    leave();
    return result;
  }

  uint64_t elapsed() const { return std::max(platform::now(), record_.time) - record_.time; }

 private:
  Thread& thread_;
  format::EventRecord& record_;
  objects::Context& context_;
};

}  // namespace gpushim
