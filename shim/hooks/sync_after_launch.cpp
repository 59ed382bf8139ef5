#include "shim/hooks/sync_after_launch.h"

#include "shim/base/per_process.h"
#include "shim/hooks/capture.h"
#include "shim/hooks/failure.h"
#include "shim/trace/progress.h"

namespace gpushim {
namespace {

constexpr uint64_t kLongestWait = 2'000'000'000;

// Kernels and graphs that have outlasted the wait. A collective that needs a launch on another
// device would cost the whole wait every time.
GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<bool> stubborn_work;

uint64_t identity_of(const format::EventRecord& operation) {
  if (operation.kind == format::EventKind::kLaunch) return operation.detail.launch.kernel;
  const bool is_graph = operation.kind == format::EventKind::kGraphLaunch;
  return is_graph ? uint64_t{operation.detail.graph.last_node} << 32 : 0;
}

CUresult query(const objects::Stream& stream) {
  auto* const query_stream = GPUSHIM_DRIVER(cuStreamQuery);
  std::unique_lock gate(capture_gate);
  if (!is_any_stream_capturing()) return query_stream(stream.handle);
  gate.unlock();
  // Touching the legacy stream invalidates the capture of any stream that is ordered with it.
  if (stream.is_legacy() || ask_for_capture(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const driver::RelaxedCapture relaxed;
  return query_stream(stream.handle);
}

}  // namespace

void sync_after_launch(const Call& call, objects::Stream& stream,
                       const format::EventRecord& operation) {
  const format::Epoch entered = trace::raise_epoch();
  const uint64_t identity = identity_of(operation);
  const bool is_patient = !load_relaxed(stream.is_stalled) && !stubborn_work.peek(identity);
  const format::Time deadline = platform::now() + (is_patient ? kLongestWait : 0);

  CUresult status = query(stream);
  for (unsigned attempt = 0; status == CUDA_ERROR_NOT_READY && platform::now() < deadline;
       ++attempt) {
    platform::back_off(attempt);
    status = query(stream);
  }

  store_relaxed(stream.is_stalled, status == CUDA_ERROR_NOT_READY);
  if (status == CUDA_SUCCESS) {
    objects::prove_drained({&stream, stream.serial, entered});
  } else if (status == CUDA_ERROR_NOT_READY && is_patient) {
    const Guard guard(lock);
    stubborn_work.set(identity, true);
  } else if (may_break_context(status)) {
    call.thread.subject = {stream.context, stream.serial, operation.kind, operation.detail};
    record_fault_met_by_shim(call.thread, call.entry_point, status);
  }
}

}  // namespace gpushim
