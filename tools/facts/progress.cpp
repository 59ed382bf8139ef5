#include "tools/facts/progress.h"

#include <algorithm>

namespace gpushim {
namespace {

using format::Epoch;
using format::EventKind;
using format::EventRecord;
using format::StreamKind;
using format::StreamRecord;

bool is_legacy(const StreamRecord& stream) { return stream.kind == StreamKind::kLegacy; }

bool has_side(const StreamRecord& stream) {
  return is_legacy(stream) || stream.kind == StreamKind::kBlocking ||
         stream.kind == StreamKind::kPerThread;
}

}  // namespace

Progress::Progress(const Trace& trace) : trace_(trace), finished_(trace.events.size()) {
  for (const EventRecord& event : trace.events) {
    const bool is_queued = is_operation(event.kind) || event.kind == EventKind::kStreamWait;
    if (is_queued && event.left != 0 && event.result == 0) enqueue(event);
  }
  const auto sort = [](Queue& queue) {
    std::stable_sort(queue.waiting.rbegin(), queue.waiting.rend(),
                     [](const EventRecord* a, const EventRecord* b) { return a->left < b->left; });
  };
  for (auto& stream : streams_) sort(stream.second);
  for (auto& side : sides_) sort(side.second);

  for (const StreamRecord& stream : trace.streams) {
    if (stream.serial == 0) continue;
    raise(streams_[&stream], stream.finished_before);
    reach(stream, stream.reached);
  }
  while (!unfollowed_.empty()) {
    const EventRecord* event = unfollowed_.back();
    unfollowed_.pop_back();
    follow(*event);
  }
}

Epoch Progress::context_watermark(format::Id context) const {
  const format::ContextRecord* record = trace_.contexts.find(context);
  return record != nullptr ? record->finished_before : 0;
}

void Progress::enqueue(const EventRecord& event) {
  const StreamRecord* slot = trace_.stream_slot(event.stream);
  const bool has_lost_slot = slot != nullptr && slot->serial != event.stream;
  if (has_lost_slot || (event.flags & format::kBlocksHost) != 0 ||
      event.left < context_watermark(event.context)) {
    finish(event);
  } else if (slot != nullptr) {
    streams_[slot].waiting.push_back(&event);
    if (has_side(*slot)) sides_[{slot->context, is_legacy(*slot)}].waiting.push_back(&event);
  }
}

void Progress::finish(const EventRecord& event) {
  if (is_finished(event)) return;
  finished_[&event - trace_.events.data()] = true;
  unfollowed_.push_back(&event);
}

void Progress::raise(Queue& queue, Epoch epoch) {
  queue.finished_before = std::max(queue.finished_before, epoch);
  for (; !queue.waiting.empty() && queue.waiting.back()->left < epoch; queue.waiting.pop_back()) {
    finish(*queue.waiting.back());
  }
}

void Progress::reach(const StreamRecord& stream, Epoch entered) {
  if (has_side(stream)) raise(sides_[{stream.context, !is_legacy(stream)}], entered);
}

void Progress::follow(const EventRecord& event) {
  if (const StreamRecord* stream = trace_.stream(event.stream)) reach(*stream, event.entered);
  if (event.kind != EventKind::kStreamWait) return;
  if (const StreamRecord* awaited = trace_.stream(event.detail.wait.awaited_stream)) {
    raise(streams_[awaited], event.detail.wait.awaited_epoch);
    reach(*awaited, event.detail.wait.awaited_epoch);
  }
}

Epoch Progress::finished_before(const StreamRecord& stream) const {
  const auto own = streams_.find(&stream);
  const auto side = sides_.find({stream.context, is_legacy(stream)});
  return std::max({context_watermark(stream.context),
                   own != streams_.end() ? own->second.finished_before : 0,
                   has_side(stream) && side != sides_.end() ? side->second.finished_before : 0});
}

}  // namespace gpushim
