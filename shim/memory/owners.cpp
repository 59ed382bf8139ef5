#include "shim/memory/owners.h"

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/common/owner_names.h"
#include "shim/trace/trace.h"

namespace gpushim::memory {
namespace {

using format::Id;
using format::MemoryOwnerRecord;
using trace::heap;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Owner> owners_by_stack;
// The version of the heap that those stacks are in.
GPUSHIM_PER_PROCESS uint32_t heap_version = 0;
constinit common::Path path{};

std::string_view owner_name(trace::Ref stack) {
  for (uint32_t depth = 0; stack != 0 && depth < format::kMaxStackDepth; ++depth) {
    const auto frame = heap.read<format::NativeFrameCell>(stack);
    const auto file = heap.read<format::FileCell>(heap.read<format::ModuleCell>(frame.module).file);
    const std::string_view name = common::owner_of_library(heap.read_bytes(file.path, path));
    if (!name.empty()) return name;
    stack = frame.caller;
  }
  return {};
}

}  // namespace

Owner owner_of(trace::Ref native_stack) {
  if (native_stack == 0) return {};
  const Guard guard(lock);
  if (const uint32_t version = heap.version(); heap_version != version) {
    heap_version = version;
    owners_by_stack.clear();
  }
  if (const Owner* known = owners_by_stack.find(native_stack)) return *known;
  const std::string_view name = owner_name(native_stack);
  const Pool pool = name == format::kTensorFlow ? Pool::kTensorFlow
                    : name == format::kXla      ? Pool::kXla
                                                : Pool::kNone;
  const Owner owner = {trace::text(name, trace::Urgency::kError), pool};
  owners_by_stack.set(native_stack, owner);
  return owner;
}

Holder find_holder(const Device& device, const Owner& owner, format::Stacks stacks,
                   format::MemoryKind kind, uint32_t thread, format::Time time) {
  if (device.id == 0) return {};
  const Id id = trace::intern<MemoryOwnerRecord, offsetof(MemoryOwnerRecord, reserved)>(
      {device.id, owner.name, 0, {}}, trace::Urgency::kFatal);
  if (id == 0) return {};
  return {id, find_site({device.id, id, stacks, kind, thread, time, 0, {}})};
}

}  // namespace gpushim::memory
