// The one way that launches, copies and fills reach the driver.
#pragma once

#include "shim/base/settings.h"
#include "shim/hooks/capture.h"
#include "shim/hooks/event.h"
#include "shim/objects/graphs.h"

namespace gpushim {

struct Operation {
  format::EventKind kind;
  uint8_t flags;
  format::EventDetail detail;
};

[[gnu::always_inline]] inline format::Stacks operation_stacks(Thread& thread) {
  return settings.stacks == format::StackCapture::kAll ? thread.capture_stacks() : format::Stacks{};
}

// The epoch at which work enters the stream. The legacy stream and the blocking ones wait for each
// other's earlier work, so a change from one side to the other needs an epoch of its own.
[[gnu::always_inline]] inline format::Epoch enter_stream(const objects::Stream& stream) {
  bool& was_on_legacy = stream.context->was_last_on_legacy;
  if (stream.kind == format::StreamKind::kNonBlocking ||
      load_acquire(was_on_legacy) == stream.is_legacy()) [[likely]] {
    return trace::epoch();
  }
  const format::Epoch entered = trace::raise_epoch();
  store_release(was_on_legacy, stream.is_legacy());
  return entered;
}

// Leaves the site pinned, if it has a cell. The kernel and the stacks must be pinned already.
void count_launch(Thread& thread, trace::Ref kernel, format::Stacks stacks, bool is_graph);

objects::Node make_node(const Call& call, const Operation& operation, format::Stacks stacks);

CUresult queue(const Call& call, objects::Stream& stream, const Operation& operation,
               format::Stacks stacks, Forwarder forward);

}  // namespace gpushim
