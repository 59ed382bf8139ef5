#include "shim/hooks/allocation.h"

#include "shim/base/settings.h"
#include "shim/memory/admission.h"
#include "shim/memory/growth.h"
#include "shim/memory/physical.h"
#include "shim/memory/strict.h"
#include "shim/trace/errors.h"

namespace gpushim {
namespace {

using format::MemoryKind;
using format::Refusal;
using memory::Space;

// How often an allocation is followed by a reading, which lets the report account for the GPU.
constexpr uint64_t kReadingInterval = 1'000'000'000;

Event begin_event(const Call& call, format::EventKind kind, format::Stacks stacks,
                  objects::Context& context, const objects::Stream* stream,
                  const format::MemoryDetail& memory) {
  format::EventDetail detail{};
  detail.memory = memory;
  return {
      call,
      {kind, 0, stacks, stream != nullptr ? stream->serial : 0, context, trace::epoch(), detail}};
}

int32_t ordinal_of(const memory::Device* device) {
  return device != nullptr ? device->ordinal : format::kUnknownDevice;
}

Space space_of(MemoryKind kind) {
  if (kind == MemoryKind::kArray) return Space::kArrays;
  if (kind == MemoryKind::kAddressRange) return Space::kRanges;
  return kind == MemoryKind::kPhysical ? Space::kPhysical : Space::kPointers;
}

// As cuda.h says of cuCtxDestroy.
bool outlives_context(MemoryKind kind) {
  return kind == MemoryKind::kStreamOrdered || kind == MemoryKind::kPhysical ||
         kind == MemoryKind::kAddressRange;
}

}  // namespace

memory::Device* current_gpu(const Call& call) {
  return memory::find_gpu(call.thread.context().device);
}

Allocation::Allocation(const Call& call, const Request& request)
    : call_(call),
      request_(request),
      context_(request.stream != nullptr ? *request.stream->context : call.thread.context()),
      stacks_(call.thread.capture_stacks()),
      owner_(memory::owner_of(stacks_.native)),
      event_(begin_event(call, format::EventKind::kAllocate, stacks_, context_, request.stream,
                         {0, request.bytes, ordinal_of(request.device), request.kind, {}})),
      refusal_(decide()) {}

Refusal Allocation::decide() {
  if (request_.device == nullptr || !request_.is_well_formed) return Refusal::kNone;
  if (settings.growth == format::Growth::kStrict && request_.device->is_gpu() &&
      memory::is_refused_as_oversized(*request_.device, request_.bytes)) {
    return Refusal::kStrict;
  }
  const auto pool = request_.stream != nullptr ? std::optional(request_.pool) : std::nullopt;
  const Refusal refusal = memory::admit(*request_.device, request_.bytes, pool);
  if (refusal == Refusal::kNone) admitted_ = request_.bytes;
  return refusal;
}

CUresult Allocation::fail() {
  if (admitted_ != 0) memory::withdraw(*request_.device, admitted_);
  if (refusal_ != Refusal::kNone) memory::count_refusal(*request_.device, refusal_);
  event_.record().detail.memory.refusal = refusal_;
  return event_.finish(result_);
}

void Allocation::account_for(uint64_t address, uint64_t bytes) {
  memory::Device& device = *request_.device;
  const MemoryKind kind = request_.kind;
  const format::Time time = event_.record().time;
  const memory::Holder holder =
      memory::find_holder(device, owner_, stacks_, kind, call_.thread.id, time);
  const uint64_t key = kind == MemoryKind::kPhysical ? memory::physical::add(address) : address;
  const memory::Block block = {bytes,  &device, outlives_context(kind) ? nullptr : &context_,
                               holder, 0,       kind};
  memory::add_block(space_of(kind), key, block, admitted_);
  memory::note_pool_block(block, owner_.pool);
  if (device.is_gpu() && time > load_relaxed(device.reading.time) + kReadingInterval &&
      context_.device == device.ordinal && kind != MemoryKind::kStreamOrdered) {
    memory::read_free_bytes(device);
  }
}

CUresult Allocation::finish(uint64_t address, uint64_t bytes) {
  format::MemoryDetail& detail = event_.record().detail.memory;
  detail.address = address;
  detail.bytes = bytes;
  if (request_.device != nullptr) account_for(address, bytes);

  FailedAllocation& failed = call_.thread.failed_allocation;
  if (failed.entry_point != 0 && failed.kind == request_.kind && bytes != 0) {
    trace::add_next_allocation(failed.entry_point, failed.code, failed.time, bytes, stacks_);
    failed = {};
  }
  return event_.finish(result_);
}

Event begin_free(const Call& call, uint64_t address, const memory::Block& block,
                 const objects::Stream* stream) {
  return begin_event(call, format::EventKind::kFree, call.thread.capture_stacks(),
                     stream != nullptr ? *stream->context : call.thread.context(), stream,
                     {address, block.bytes, ordinal_of(block.device), block.kind, {}});
}

}  // namespace gpushim
