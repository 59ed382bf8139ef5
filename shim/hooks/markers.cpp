#include "shim/hooks/markers.h"

#include <cstdio>

#include "shim/base/per_process.h"
#include "shim/base/settings.h"
#include "shim/hooks/failure.h"
#include "shim/trace/process.h"
#include "shim/trace/progress.h"

namespace gpushim {
namespace {

using objects::Context;
using objects::Stream;

// A launch can block until a later call, on another thread, lets the stream move.
constexpr uint64_t kLongestWaitForStream = 200'000'000;

GPUSHIM_PER_PROCESS bool has_complained = false;

void give_up(Context& context, const char* call, CUresult code) {
  // The program is about to meet the fault itself, and the markers so far still hold.
  if (may_break_context(code) || code == CUDA_ERROR_DEINITIALIZED) return;
  store_relaxed(context.has_lost_markers, true);
  if (atomic_exchange(has_complained, true)) return;
  trace::add_note({.kind = format::NoteKind::kMarkersUnavailable, .name = call, .number = code});
  say("ignoring GPUSHIM_BLAME=markers: the driver cannot record finished kernels (%s returned %d)",
      call, code);
}

// The memory is never freed, so it can be read after its context has gone.
void register_markers(Context& context) {
  if (!driver::has(EntryPoint::cuStreamWriteValue32_v2)) {
    return give_up(context, "cuStreamWriteValue32_v2", CUDA_ERROR_NOT_SUPPORTED);
  }
  const size_t size = trace::table(format::Section::kStreams).capacity * sizeof(uint32_t);
  void* pages = platform::reserve_pages(size);
  const driver::RelaxedCapture relaxed;
  const driver::PushedContext pushed(context.handle);
  CUresult result = pages != nullptr ? pushed.result() : CUDA_ERROR_OUT_OF_MEMORY;
  if (result == CUDA_SUCCESS) {
    result = GPUSHIM_DRIVER(cuMemHostRegister_v2)(pages, size, CU_MEMHOSTREGISTER_DEVICEMAP);
  }
  if (result == CUDA_SUCCESS) {
    result = GPUSHIM_DRIVER(cuMemHostGetDevicePointer_v2)(&context.markers_on_device, pages, 0);
  }
  if (result != CUDA_SUCCESS) return give_up(context, "cuMemHostRegister", result);
  store_release(context.markers, static_cast<uint32_t*>(pages));
}

size_t slot_of(const Stream& stream) { return trace::stream_slot(stream.serial) - 1; }

void read_marker(Stream& stream) {
  const uint32_t low_bits = load_acquire(stream.context->markers[slot_of(stream)]);
  // After the word, so that this is no older than the marker in it.
  const format::Epoch last = load_acquire(stream.last_marker);
  if (low_bits == 0 || last == 0) return;
  objects::prove_reached({&stream, stream.serial, last - static_cast<uint32_t>(last - low_bits)});
}

bool lock_stream(Stream& stream) {
  if (stream.marker_lock.try_lock()) return true;
  const format::Time deadline = platform::now() + kLongestWaitForStream;
  for (unsigned attempt = 0; platform::now() < deadline; ++attempt) {
    if (load_relaxed(stream.has_unordered_markers)) return false;
    platform::back_off(attempt);
    if (stream.marker_lock.try_lock()) return true;
  }
  return false;
}

}  // namespace

bool begin_marked_operation(Stream& stream) {
  Context& context = *stream.context;
  if (stream.serial == 0 || context.handle == nullptr) return false;
  if (settings.marker_interval > 1 &&
      atomic_add(stream.operations, 1) % settings.marker_interval != 0)
    return false;
  if (!load_relaxed(context.has_tried_markers) &&
      !atomic_exchange(context.has_tried_markers, true)) {
    register_markers(context);
  }
  // Looked up here, since nothing may call the loader under the lock.
  if (!driver::has(EntryPoint::cuStreamWriteValue32_v2)) return false;
  if (!lock_stream(stream)) {
    store_relaxed(stream.has_unordered_markers, true);
    return false;
  }
  return true;
}

void end_marked_operation(Stream& stream, format::EventRecord& operation) {
  const Guard guard(stream.marker_lock, std::adopt_lock);
  Context& context = *stream.context;
  uint32_t* const markers = load_acquire(context.markers);
  if (operation.result != 0 || markers == nullptr || load_relaxed(context.has_lost_markers)) return;

  const size_t slot = slot_of(stream);
  if (stream.last_marker == 0) store_relaxed(markers[slot], 0);
  read_marker(stream);
  format::Epoch marker = trace::raise_epoch();
  if (static_cast<uint32_t>(marker) == 0) marker = trace::raise_epoch();
  store_release(stream.last_marker, marker);
  const CUresult result = GPUSHIM_DRIVER(cuStreamWriteValue32_v2)(
      stream.handle, context.markers_on_device + slot * sizeof(uint32_t),
      static_cast<uint32_t>(marker), CU_STREAM_WRITE_VALUE_DEFAULT);
  if (result == CUDA_SUCCESS) {
    operation.flags |= format::kMarked;
  } else {
    give_up(context, "cuStreamWriteValue32_v2", result);
  }
}

void read_final_markers() {
  for (Stream& stream : objects::traced_streams()) {
    if (load_acquire(stream.last_marker) == 0) continue;
    read_marker(stream);
    if (load_relaxed(stream.context->record->is_broken) != 0 &&
        !load_relaxed(stream.has_unordered_markers)) {
      store_release(stream.record->marker_is_final, 1);
    }
  }
}

}  // namespace gpushim
