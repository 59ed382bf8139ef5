#include "shim/hooks/unwrapped.h"

#include "shim/base/per_process.h"
#include "shim/objects/thread.h"
#include "shim/platform.h"
#include "shim/trace/trace.h"

namespace gpushim {

using format::NoteKind;
static_assert(NoteKind{GPUSHIM_UNWRAPPED_CALL} == NoteKind::kUnwrappedCall &&
              sizeof(NoteKind) == 4);

extern "C" {
void gpushim_unwrapped_trampolines();
constinit std::array<void*, GPUSHIM_UNWRAPPED_COUNT> gpushim_unwrapped_targets{};
// A forked child keeps the trampolines that it was handed, but must not write in its parent's
// trace.
GPUSHIM_PER_PROCESS std::array<NoteKind*, GPUSHIM_UNWRAPPED_COUNT> gpushim_unwrapped_notes{};
}

namespace {

GPUSHIM_PER_PROCESS Lock lock;

void note_lookup(const char* name, NoteKind*& kind) {
  const Thread* const thread = current_thread();
  if (thread == nullptr) return;
  const Guard guard(lock);
  if (load_relaxed(kind) != nullptr) return;
  format::NoteRecord note{};
  note.kind = NoteKind::kUnwrappedEntryPoint;
  note.thread = thread->id;
  note.time = platform::now();
  note.name = trace::text(name);
  const format::Id id = trace::append(note, trace::Urgency::kRoutine);
  if (id != 0) store_release(kind, &trace::at<format::NoteRecord>(id)->kind);
}

}  // namespace

void* watch_unwrapped(const char* name, void* address) {
  for (size_t index = 0; index < GPUSHIM_UNWRAPPED_COUNT; ++index) {
    void*& target = gpushim_unwrapped_targets[index];
    if (!compare_exchange(target, nullptr, address) && load_relaxed(target) != address) continue;
    note_lookup(name, gpushim_unwrapped_notes[index]);
    return reinterpret_cast<char*>(&gpushim_unwrapped_trampolines) +
           index * GPUSHIM_UNWRAPPED_STRIDE;
  }
  return address;
}

void forget_unloaded_unwrapped() {
  for (size_t index = 0; index < GPUSHIM_UNWRAPPED_COUNT; ++index) {
    void* const address = load_relaxed(gpushim_unwrapped_targets[index]);
    if (address == nullptr || platform::is_in_a_module(address)) continue;
    store_relaxed(gpushim_unwrapped_notes[index], nullptr);
    compare_exchange(gpushim_unwrapped_targets[index], address, nullptr);
  }
}

}  // namespace gpushim
