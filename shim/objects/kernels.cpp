#include "shim/objects/kernels.h"

#include <utility>

#include "shim/base/arena.h"
#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/common/owner_names.h"
#include "shim/objects/known_launches.h"
#include "shim/objects/reclaim.h"
#include "shim/trace/trace.h"

namespace gpushim::objects {
namespace {

// A module, a library, or a library as one context has it. The last also has a made-up key.
struct Module {
  // The tag of the kernels that go when it does.
  uint32_t owner;
  // Null for a library itself.
  const Context* context;
};

struct Kernel {
  // A copy, since a driver before CUDA 12.3 cannot be asked. The trace may lose its own.
  char* letters = nullptr;
  // Zero for a handle whose lookup went unseen.
  uint32_t owner = 0;
  uint16_t size = 0;
  // The ways in which the driver has yet to be asked for the name.
  bool may_be_function = true;
  bool may_be_kernel = true;

  std::string_view name() const { return {letters, size}; }
  bool is_settled() const { return !may_be_function && !may_be_kernel; }
};

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Kernel> kernels;
// Cached Refs, which are read without the lock.
GPUSHIM_PER_PROCESS HandleTable<uint64_t> recorded;
// A bit for the hash of each name that has been in the trace.
GPUSHIM_PER_PROCESS uint64_t* ever_recorded = nullptr;
GPUSHIM_PER_PROCESS HandleTable<Module> modules;
GPUSHIM_PER_PROCESS uint32_t owners = 0;
// To the owner of the library that each is from, or to itself. Kernels are not sought out when
// their owner goes, since a job can have a module for each of them.
GPUSHIM_PER_PROCESS HandleTable<uint32_t> live_owners;
// Of the handles whose lookup went unseen, which any unload may have freed.
GPUSHIM_PER_PROCESS uint32_t unknown_owner = 0;
GPUSHIM_PER_PROCESS uint32_t unloads = 0;
GPUSHIM_PER_PROCESS size_t size_when_swept = 0;

uint32_t new_owner(uint32_t library = 0) {
  ++owners;
  live_owners.set(owners, library != 0 ? library : owners);
  return owners;
}

bool is_live(uint32_t owner) { return live_owners.get(live_owners.get(owner)) != 0; }

uint32_t owner_of(const void* handle) {
  const Module* module = modules.find(key_of(handle));
  if (module != nullptr && is_live(module->owner)) return module->owner;
  const uint32_t owner = new_owner();
  modules.set(key_of(handle), {owner, nullptr});
  return owner;
}

Module library_in(uint32_t library, const Context& context) {
  // No handle is odd.
  const uint64_t key = mix(mix(0, key_of(&context)), library) | 1;
  if (modules.find(key) == nullptr) modules.set(key, {new_owner(library), &context});
  return modules.get(key);
}

Kernel current(const void* handle) {
  const Kernel kernel = kernels.get(key_of(handle));
  return is_live(kernel.owner) ? kernel : Kernel{};
}

void drop_name(uint64_t handle, const Kernel& kernel) {
  if (kernel.size != 0) give_back(kernel.letters, kernel.size);
  recorded.take(handle);
}

void sweep() {
  kernels.erase_if([](uint64_t handle, const Kernel& kernel) {
    if (!is_live(kernel.owner)) drop_name(handle, kernel);
    return !is_live(kernel.owner);
  });
  modules.erase_if([](uint64_t /*key*/, const Module& module) {
    if (!is_live(module.owner)) live_owners.take(module.owner);
    return !is_live(module.owner);
  });
  size_when_swept = kernels.size();
}

void put(const void* handle, const Kernel& kernel) {
  constexpr size_t kWorthSweeping = 1024;
  if (const Kernel* old = kernels.find(key_of(handle))) drop_name(key_of(handle), *old);
  kernels.set(key_of(handle), kernel);
  if (kernels.size() > 2 * size_when_swept + kWorthSweeping) sweep();
}

void remember(const void* handle, uint32_t owner, std::string_view name) {
  if (owner == 0 && !is_live(unknown_owner)) unknown_owner = new_owner();
  if (owner == 0) owner = unknown_owner;
  name = name.substr(0, kLargestReusable);
  if (const Kernel known = current(handle); known.is_settled()) {
    if (Kernel* same = known.name() == name ? kernels.find(key_of(handle)) : nullptr) {
      same->owner = owner;
      return;
    }
    outdate_known_launches();
  }
  auto* letters = static_cast<char*>(name.empty() ? nullptr : allocate_reusable(name.size()));
  const size_t size = letters != nullptr ? name.copy(letters, name.size()) : 0;
  put(handle, {letters, owner, static_cast<uint16_t>(size), false, false});
}

void note_unload() {
  live_owners.take(unknown_owner);
  atomic_add(unloads, 1);
  outdate_known_launches();
}

// Both parts only rise.
uint32_t version_of_names() { return trace::heap.version() + load_acquire(unloads); }

// Asking in the wrong way leaves an error in the driver's log, which the program may be printing.
void ask_for_name(const void* handle) {
  std::unique_lock guard(lock);
  const Kernel kernel = current(handle);
  if (kernel.is_settled()) return;
  guard.unlock();
  void* const either = const_cast<void*>(handle);
  const char* name = nullptr;
  const bool is_named =
      (kernel.may_be_function &&
       GPUSHIM_DRIVER(cuFuncGetName)(&name, static_cast<CUfunction>(either)) == CUDA_SUCCESS) ||
      (kernel.may_be_kernel &&
       GPUSHIM_DRIVER(cuKernelGetName)(&name, static_cast<CUkernel>(either)) == CUDA_SUCCESS);
  guard.lock();
  remember(handle, kernel.owner, is_named && name != nullptr ? name : "");
}

// A kernel that comes back to the trace must not pass for one that was never launched.
bool may_have_been_lost(std::string_view name) {
  constexpr size_t kWords = 16384;
  if (ever_recorded == nullptr) ever_recorded = make_zeroed_forever<uint64_t>(kWords);
  if (ever_recorded == nullptr) return true;
  const uint64_t hash = hash_bytes(name);
  const uint64_t bit = uint64_t{1} << hash % 64;
  uint64_t& word = ever_recorded[hash / 64 % kWords];
  return (std::exchange(word, word | bit) & bit) != 0 && trace::heap.version() != 0;
}

trace::Ref record(const void* handle, uint32_t version) {
  ask_for_name(handle);
  const Guard guard(lock);
  const std::string_view name = current(handle).name();
  if (name.empty()) return 0;
  const trace::Ref text = trace::heap_text(name);
  if (text == trace::kLost) return text;
  const trace::Ref kernel = trace::heap.intern(
      format::KernelCell{.name = text,
                         .is_collective = common::is_collective(name),
                         .largest_grid = may_have_been_lost(name) ? UINT64_MAX : 0});
  recorded.set(key_of(handle), trace::cached(kernel, version));
  return kernel;
}

void add_unnamed(const void* handle, const Kernel& kernel) {
  if (current(handle).owner == 0) put(handle, kernel);
}

}  // namespace

trace::Ref find_kernel(const void* handle, trace::Pins& pins) {
  if (handle == nullptr) return 0;
  const bool has_room = with_room([&] {
    const uint32_t version = version_of_names();
    const trace::Ref known = trace::if_current(recorded.peek(key_of(handle)), version);
    store_release(pins.kernel, known != 0 ? known : record(handle, version));
  });
  return has_room ? pins.kernel : trace::kLost;
}

void add_enumerated(CUfunction function, CUmodule module) {
  const Guard guard(lock);
  add_unnamed(function, {.owner = owner_of(module), .may_be_kernel = false});
}

void add_enumerated(CUkernel kernel, CUlibrary library) {
  const Guard guard(lock);
  add_unnamed(kernel, {.owner = owner_of(library), .may_be_function = false});
}

void add_kernel(const void* handle, const void* owner, const char* name) {
  const Guard guard(lock);
  remember(handle, owner_of(owner), name != nullptr ? name : "");
}

void add_kernel_alias(CUfunction function, CUkernel kernel, const Context& context) {
  ask_for_name(kernel);
  const Guard guard(lock);
  const Kernel known = current(kernel);
  if (known.size == 0) return;
  remember(function,
           known.owner != unknown_owner ? library_in(known.owner, context).owner : known.owner,
           known.name());
}

void add_module(CUmodule module, const Context& context) {
  const Guard guard(lock);
  modules.set(key_of(module), {new_owner(), &context});
}

void add_library_module(CUmodule module, CUlibrary library, const Context& context) {
  const Guard guard(lock);
  modules.set(key_of(module), library_in(owner_of(library), context));
}

void forget_kernels_of(const void* owner) {
  const Guard guard(lock);
  live_owners.take(modules.take(key_of(owner)).value_or(Module{}).owner);
  note_unload();
}

void forget_kernels_in(const Context& context) {
  const Guard guard(lock);
  modules.erase_if([&](uint64_t /*key*/, const Module& module) {
    if (module.context == &context) live_owners.take(module.owner);
    return module.context == &context;
  });
  note_unload();
}

}  // namespace gpushim::objects
