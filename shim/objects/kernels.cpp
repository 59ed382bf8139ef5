#include "shim/objects/kernels.h"

#include <utility>

#include "shim/base/arena.h"
#include "shim/base/handle_table.h"
#include "shim/base/per_process.h"
#include "shim/objects/known_launches.h"
#include "shim/objects/reclaim.h"
#include "shim/trace/trace.h"

namespace gpushim::objects {
namespace {

// A module, a library, or a library as one context has it. The last also has a made-up key.
struct Module {
  // The tag of the kernels that go when it does.
  uint32_t owner;
  // The tag of the library that it is from, or zero.
  uint32_t library;
  // Null for a library itself.
  const Context* context;
};

// For a handle whose lookup went unseen, which any unload may have freed.
constexpr uint32_t kUnknownOwner = 1;

struct Kernel {
  // A copy, since a driver before CUDA 12.3 cannot be asked. The trace may lose its own.
  char* letters = nullptr;
  uint32_t owner = kUnknownOwner;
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

uint32_t new_owner() { return kUnknownOwner + ++owners; }

uint32_t owner_of(const void* handle) {
  if (const Module* module = modules.find(key_of(handle))) return module->owner;
  const uint32_t owner = new_owner();
  modules.set(key_of(handle), {owner, 0, nullptr});
  return owner;
}

Module library_in(uint32_t library, const Context& context) {
  // No handle is odd.
  const uint64_t key = mix(mix(0, key_of(&context)), library) | 1;
  if (modules.find(key) == nullptr) modules.set(key, {new_owner(), library, &context});
  return modules.get(key);
}

void drop_name(uint64_t handle, const Kernel& kernel) {
  if (kernel.size != 0) give_back(kernel.letters, kernel.size);
  recorded.take(handle);
}

void remember(const void* handle, uint32_t owner, std::string_view name) {
  name = name.substr(0, kLargestReusable);
  if (Kernel* known = kernels.find(key_of(handle)); known != nullptr && known->is_settled()) {
    known->owner = owner;
    if (known->name() == name) return;
    drop_name(key_of(handle), *known);
    outdate_known_launches();
  }
  auto* letters = static_cast<char*>(name.empty() ? nullptr : allocate_reusable(name.size()));
  const size_t size = letters != nullptr ? name.copy(letters, name.size()) : 0;
  kernels.set(key_of(handle), {letters, owner, static_cast<uint16_t>(size), false, false});
}

void forget(uint32_t owner) {
  kernels.erase_if([&](uint64_t handle, const Kernel& kernel) {
    const bool is_gone = kernel.owner == owner || kernel.owner == kUnknownOwner;
    if (is_gone) drop_name(handle, kernel);
    return is_gone;
  });
  outdate_known_launches();
}

// Asking in the wrong way leaves an error in the driver's log, which the program may be printing.
void ask_for_name(const void* handle) {
  std::unique_lock guard(lock);
  const Kernel kernel = kernels.get(key_of(handle));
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
bool may_have_been_lost(std::string_view name, uint32_t version) {
  constexpr size_t kWords = 16384;
  if (ever_recorded == nullptr) ever_recorded = make_zeroed_forever<uint64_t>(kWords);
  if (ever_recorded == nullptr) return true;
  const uint64_t hash = hash_bytes(name);
  const uint64_t bit = uint64_t{1} << hash % 64;
  uint64_t& word = ever_recorded[hash / 64 % kWords];
  return (std::exchange(word, word | bit) & bit) != 0 && version != 0;
}

trace::Ref record(const void* handle, uint32_t version) {
  ask_for_name(handle);
  const Guard guard(lock);
  const std::string_view name = kernels.get(key_of(handle)).name();
  if (name.empty()) return 0;
  const trace::Ref text = trace::heap_text(name);
  if (text == trace::kLost) return text;
  const trace::Ref kernel = trace::heap.intern(format::KernelCell{
      .name = text, .largest_grid = may_have_been_lost(name, version) ? UINT64_MAX : 0});
  recorded.set(key_of(handle), trace::cached(kernel, version));
  return kernel;
}

void add_unnamed(const void* handle, const Kernel& kernel) {
  if (kernels.find(key_of(handle)) == nullptr) kernels.set(key_of(handle), kernel);
}

}  // namespace

trace::Ref find_kernel(const void* handle, trace::Pins& pins) {
  if (handle == nullptr) return 0;
  const bool has_room = with_room([&] {
    const uint32_t version = trace::heap.version();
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
  const Kernel known = kernels.get(key_of(kernel));
  if (known.size == 0) return;
  remember(function,
           known.owner != kUnknownOwner ? library_in(known.owner, context).owner : known.owner,
           known.name());
}

void add_module(CUmodule module, const Context& context) {
  const Guard guard(lock);
  modules.set(key_of(module), {new_owner(), 0, &context});
}

void add_library_module(CUmodule module, CUlibrary library, const Context& context) {
  const Guard guard(lock);
  modules.set(key_of(module), library_in(owner_of(library), context));
}

void forget_kernels_of(const void* owner) {
  const Guard guard(lock);
  const Module gone = modules.take(key_of(owner)).value_or(Module{kUnknownOwner, 0, nullptr});
  forget(gone.owner);
  if (gone.context != nullptr) return;
  modules.erase_if([&](uint64_t /*key*/, const Module& module) {
    if (module.library == gone.owner) forget(module.owner);
    return module.library == gone.owner;
  });
}

void forget_kernels_in(const Context& context) {
  const Guard guard(lock);
  forget(kUnknownOwner);
  modules.erase_if([&](uint64_t /*key*/, const Module& module) {
    if (module.context == &context) forget(module.owner);
    return module.context == &context;
  });
}

}  // namespace gpushim::objects
