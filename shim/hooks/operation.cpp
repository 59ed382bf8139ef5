#include "shim/hooks/operation.h"

#include "shim/hooks/markers.h"
#include "shim/hooks/sync_after_launch.h"

namespace gpushim {
namespace {

CUresult finish_capturing(const Call& call, const objects::Stream& stream, uint64_t capture,
                          const Operation& operation, format::Stacks stacks, CUresult result) {
  if (result == CUDA_SUCCESS) {
    objects::add_captured_node(capture, make_node(call, operation, stacks));
  } else {
    call.thread.subject = {stream.context, stream.serial, operation.kind, operation.detail};
  }
  return result;
}

void finish_blocking_copy(const Call& call, objects::Stream& stream, const Event& event) {
  call.thread.record->waited_ns += event.elapsed();
  objects::prove_reached({&stream, stream.serial, event.record().entered});
}

}  // namespace

void count_launch(Thread& thread, trace::Ref kernel, format::Stacks stacks, bool is_graph) {
  const format::LaunchSiteCell site = {
      .kernel = kernel,
      .stacks = stacks,
      .is_graph = is_graph,
      .is_collective = trace::heap.read<format::KernelCell>(kernel).is_collective != 0,
      .counter = thread.number};
  const bool has_room = objects::with_room([&] {
    store_relaxed(thread.pins.site,
                  trace::heap.find<format::LaunchSiteCell>(trace::heap.intern(site)));
  });
  if (!has_room) store_relaxed(thread.pins.site, nullptr);
  if (thread.pins.site != nullptr) {
    ++thread.pins.site->launches;
  } else {
    trace::count_dropped(format::Section::kLaunchSites);
  }
}

objects::Node make_node(const Call& call, const Operation& operation, format::Stacks stacks) {
  objects::Node node{};
  node.kind = operation.kind;
  node.entry_point = static_cast<uint16_t>(call.entry_point);
  node.stacks = stacks;
  if (operation.kind == format::EventKind::kLaunch) {
    node.kernel = operation.detail.launch.kernel;
    node.shape = operation.detail.launch.shape;
  } else if (operation.kind == format::EventKind::kGraphLaunch) {
    node.child_last_node = operation.detail.graph.last_node;
  }
  return node;
}

CUresult queue(const Call& call, objects::Stream& stream, const Operation& operation,
               format::Stacks stacks, Forwarder forward) {
  if (is_any_stream_capturing()) {
    if (const std::optional<uint64_t> capture = ask_for_capture(stream)) {
      return finish_capturing(call, stream, *capture, operation, stacks, forward());
    }
  }
  const bool blocks_host = (operation.flags & format::kBlocksHost) != 0;
  const format::Blame blame = blocks_host ? format::Blame::kWindow : settings.blame;
  const bool is_marked = blame == format::Blame::kMarkers && begin_marked_operation(stream);

  const Event event(call,
                    {operation.kind, operation.flags, stacks, stream.serial, *stream.context,
                     blocks_host ? trace::raise_epoch() : enter_stream(stream), operation.detail});
  const CUresult result = event.finish(forward());
  if (is_marked) end_marked_operation(stream, event.record());
  if (result != CUDA_SUCCESS) {
    return result;
  }

  fetch_max(stream.last_left, event.record().left);
  if (operation.kind <= format::EventKind::kGraphLaunch) {
    const bool is_graph = operation.kind == format::EventKind::kGraphLaunch;
    count_launch(call.thread, is_graph ? 0 : operation.detail.launch.kernel, stacks, is_graph);
  }
  if (blocks_host) finish_blocking_copy(call, stream, event);
  if (blame == format::Blame::kSync) sync_after_launch(call, stream, event.record());
  return result;
}

}  // namespace gpushim
