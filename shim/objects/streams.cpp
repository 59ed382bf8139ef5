#include "shim/objects/streams.h"

#include "shim/base/arena.h"
#include "shim/base/per_process.h"
#include "shim/objects/known_launches.h"
#include "shim/trace/progress.h"

namespace gpushim::objects {
namespace {

using format::Section;
using format::StreamKind;
using format::StreamRecord;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS Stream* slots = nullptr;
GPUSHIM_PER_PROCESS uint64_t last_serial = 0;
GPUSHIM_PER_PROCESS Stream nowhere{};
GPUSHIM_PER_PROCESS StreamRecord no_record{};
// Streams that found no slot are kept for reuse here, by an arbitrary key.
GPUSHIM_PER_PROCESS HandleTable<Stream*> spare_streams;

bool is_free(const Stream& stream) {
  if (stream.record == nullptr) return true;
  if (!stream.is_destroyed) return false;
  // The work of a broken context is what the report is about, even once that has been destroyed.
  const Context& context = *stream.context;
  const format::Epoch finished = std::max(load_relaxed(stream.record->finished_before),
                                          load_relaxed(context.record->finished_before));
  return load_relaxed(stream.last_left) < std::max<format::Epoch>(finished, 1) ||
         (load_relaxed(context.is_destroyed) && load_relaxed(context.record->is_broken) == 0);
}

Stream* take_slot() {
  const uint32_t capacity = trace::table(Section::kStreams).capacity;
  if (slots == nullptr) store_release(slots, make_zeroed_forever<Stream>(capacity));
  for (uint32_t attempt = 0; slots != nullptr && attempt < capacity; ++attempt) {
    Stream& slot = slots[trace::stream_slot(++last_serial) - 1];
    if (is_free(slot)) return &slot;
  }
  trace::count_dropped(Section::kStreams);
  return nullptr;
}

// A stream with no record, whose work only a wait for its whole context proves.
Stream& make_untraced(CUstream handle, Context& context, StreamKind kind) {
  Stream* stream = spare_streams.take(spare_streams.size()).value_or(nullptr);
  if (stream == nullptr) stream = make_zeroed_forever<Stream>();
  if (stream == nullptr) stream = &nowhere;
  stream->handle = handle;
  stream->context = &context;
  stream->record = &no_record;
  stream->kind = kind;
  return *stream;
}

Stream& make(CUstream handle, Context& context, StreamKind kind) {
  if (kind == StreamKind::kBlocking || kind == StreamKind::kPerThread) {
    store_relaxed(context.has_blocking_streams, true);
  }
  Stream* stream = take_slot();
  if (stream == nullptr) return make_untraced(handle, context, kind);

  const auto slot = static_cast<format::Id>(stream - slots + 1);
  StreamRecord& record = *trace::at<StreamRecord>(slot);
  store_release(record.serial, 0);
  record.handle = key_of(handle);
  record.context = context.id;
  // The reader orders streams by their context, and all that have none would seem to share one.
  record.kind = context.id != 0 ? kind : StreamKind::kNonBlocking;
  record.marker_is_final = 0;
  for (format::Epoch* mark : {&record.finished_before, &record.reached, &record.newest_lost,
                              &stream->last_left, &stream->last_marker}) {
    store_relaxed(*mark, 0);
  }
  store_release(record.serial, last_serial);

  stream->handle = handle;
  stream->context = &context;
  stream->record = &record;
  stream->kind = kind;
  stream->is_destroyed = stream->has_unordered_markers = stream->is_stalled = false;
  store_release(stream->serial, last_serial);
  trace::raise_count(Section::kStreams, slot);
  return *stream;
}

void retire(Stream& stream) {
  outdate_known_launches();
  if (stream.serial != 0) {
    stream.is_destroyed = true;
  } else if (&stream != &nowhere) {
    spare_streams.set(spare_streams.size() + 1, &stream);
  }
}

Stream& add(CUstream handle, Context& context, StreamKind kind) {
  if (const auto old = created_streams.take(key_of(handle))) retire(**old);
  Stream& stream = make(handle, context, kind);
  created_streams.set(key_of(handle), &stream);
  return stream;
}

}  // namespace

GPUSHIM_PER_PROCESS HandleTable<Stream*> created_streams;

Stream& find_stream(CUstream handle) {
  const Guard guard(lock);
  if (Stream* known = created_streams.get(key_of(handle))) return *known;
  // The driver is not asked for its context: a bad handle could crash it a call too early.
  return add(handle, no_context(), StreamKind::kNonBlocking);
}

Stream& legacy_stream(Context& context) {
  const Guard guard(lock);
  if (context.legacy_stream == nullptr) {
    store_release(context.legacy_stream, &make(CU_STREAM_LEGACY, context, StreamKind::kLegacy));
  }
  return *context.legacy_stream;
}

Stream& per_thread_stream(Context& context, PerThreadStreams& own) {
  if (Stream* known = own.get(key_of(&context))) return *known;
  const Guard guard(lock);
  // Their slots were given up with their contexts.
  own.erase_if([](uint64_t key, Stream* /*stream*/) {
    return load_relaxed(reinterpret_cast<Context*>(key)->is_destroyed);
  });
  Stream& stream = make(CU_STREAM_PER_THREAD, context, StreamKind::kPerThread);
  own.set(key_of(&context), &stream);
  return stream;
}

void add_stream(CUstream handle, Context& context, StreamKind kind) {
  const Guard guard(lock);
  add(handle, context, kind);
}

void retire_stream(CUstream handle) {
  const Guard guard(lock);
  if (const auto stream = created_streams.take(key_of(handle))) retire(**stream);
}

void retire_streams(PerThreadStreams& own) {
  const Guard guard(lock);
  own.erase_if([](uint64_t key, Stream* stream) {
    if (!load_relaxed(reinterpret_cast<Context*>(key)->is_destroyed)) retire(*stream);
    return true;
  });
}

void retire_streams(const Context& context) {
  outdate_known_launches();
  const Guard guard(lock);
  created_streams.erase_if([&](uint64_t /*key*/, Stream* stream) {
    if (stream->context == &context) retire(*stream);
    return stream->context == &context;
  });
  for (Stream& stream : traced_streams()) stream.is_destroyed |= stream.context == &context;
}

bool is_ordered_with_others(const Stream& stream) {
  return stream.kind != StreamKind::kNonBlocking &&
         load_relaxed(stream.context->has_blocking_streams) &&
         load_relaxed(stream.context->legacy_stream) != nullptr;
}

std::span<Stream> traced_streams() {
  const uint32_t count = load_acquire(trace::table(Section::kStreams).count);
  return {load_acquire(slots), count};
}

void prove_drained(const StreamPoint& point) {
  if (point.serial == 0 || load_acquire(point.stream->serial) != point.serial) return;
  fetch_max(point.stream->record->finished_before, point.epoch);
}

void prove_reached(const StreamPoint& point) {
  if (point.serial == 0 || load_acquire(point.stream->serial) != point.serial) return;
  fetch_max(point.stream->record->finished_before, point.epoch);
  fetch_max(point.stream->record->reached, point.epoch);
}

}  // namespace gpushim::objects
