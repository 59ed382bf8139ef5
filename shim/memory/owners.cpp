#include "shim/memory/owners.h"

#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/common/owner_names.h"
#include "shim/trace/trace.h"

namespace gpushim::memory {
namespace {

using format::Id;
using format::MemoryOwnerRecord;
using format::MemorySiteRecord;

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Owner> owners_by_stack;

// Ids that were read back from the file may be anything.
template <typename Record>
Record read_back(Id id) {
  const std::span<Record> records = trace::all<Record>();
  return id - 1 < records.size() ? records[id - 1] : Record{};
}

std::string_view read_text(format::Text text) {
  const trace::Table& table = trace::table(format::Section::kText);
  if (uint64_t{text.offset} + text.size > table.capacity) return {};
  return {table.records + text.offset, text.size};
}

std::string_view owner_name(Id stack) {
  for (uint32_t depth = 0; stack != 0 && depth < format::kMaxStackDepth; ++depth) {
    const auto frame = read_back<format::NativeFrameRecord>(stack);
    const std::string_view name =
        common::owner_of_library(read_text(read_back<format::ModuleRecord>(frame.module).path));
    if (!name.empty()) return name;
    stack = frame.caller;
  }
  return {};
}

}  // namespace

Owner owner_of(Id native_stack) {
  if (native_stack == 0) return {};
  const Guard guard(lock);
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
  return {id, trace::intern<MemorySiteRecord, offsetof(MemorySiteRecord, thread)>(
                  {device.id, id, stacks, kind, thread, time, 0, {}}, trace::Urgency::kFatal)};
}

}  // namespace gpushim::memory
