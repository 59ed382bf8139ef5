#include "shim/objects/kernels.h"

#include "shim/base/per_process.h"
#include "shim/objects/known_launches.h"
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

// A handle whose name has yet to be asked for.
struct Unnamed {
  uint32_t owner = kUnknownOwner;
  bool may_be_function = true;
  bool may_be_kernel = true;
};

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS HandleTable<Unnamed> enumerated;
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

format::Id record_name(const char* name) {
  const format::Text text = trace::text(name != nullptr ? name : "");
  if (text.size == 0) return 0;
  return trace::intern<format::KernelRecord, sizeof text>({text, 0});
}

void remember(const void* handle, uint32_t owner, format::Id kernel) {
  const uint64_t old = kernel_handles.get(key_of(handle));
  kernel_handles.set(key_of(handle), uint64_t{owner} << 32 | kernel);
  if (old != 0 && static_cast<format::Id>(old) != kernel) outdate_known_launches();
}

void forget(uint32_t owner) {
  kernel_handles.erase_if([&](uint64_t /*handle*/, uint64_t known) {
    return known >> 32 == owner || known >> 32 == kUnknownOwner;
  });
  enumerated.erase_if(
      [&](uint64_t /*handle*/, const Unnamed& each) { return each.owner == owner; });
  outdate_known_launches();
}

// Asking in the wrong way leaves an error in the driver's log, which the program may be printing.
const char* ask_for_name(void* handle, const Unnamed& unnamed) {
  const char* name = nullptr;
  const bool is_named =
      (unnamed.may_be_function &&
       GPUSHIM_DRIVER(cuFuncGetName)(&name, static_cast<CUfunction>(handle)) == CUDA_SUCCESS) ||
      (unnamed.may_be_kernel &&
       GPUSHIM_DRIVER(cuKernelGetName)(&name, static_cast<CUkernel>(handle)) == CUDA_SUCCESS);
  return is_named ? name : nullptr;
}

}  // namespace

GPUSHIM_PER_PROCESS HandleTable<uint64_t> kernel_handles;

format::Id find_kernel_slowly(const void* handle) {
  if (handle == nullptr) return 0;
  Unnamed unnamed;
  {
    const Guard guard(lock);
    if (const uint64_t* known = kernel_handles.find(key_of(handle))) {
      return static_cast<format::Id>(*known);
    }
    if (const Unnamed* listed = enumerated.find(key_of(handle))) unnamed = *listed;
  }
  const format::Id kernel = record_name(ask_for_name(const_cast<void*>(handle), unnamed));
  const Guard guard(lock);
  remember(handle, unnamed.owner, kernel);
  return kernel;
}

void add_enumerated(CUfunction function, CUmodule module) {
  const Guard guard(lock);
  enumerated.set(key_of(function), {.owner = owner_of(module), .may_be_kernel = false});
}

void add_enumerated(CUkernel kernel, CUlibrary library) {
  const Guard guard(lock);
  enumerated.set(key_of(kernel), {.owner = owner_of(library), .may_be_function = false});
}

void add_kernel(const void* handle, const void* owner, const char* name) {
  const format::Id kernel = record_name(name);
  const Guard guard(lock);
  remember(handle, owner_of(owner), kernel);
}

void add_kernel_alias(CUfunction function, CUkernel kernel, const Context& context) {
  find_kernel(kernel);
  const Guard guard(lock);
  if (const uint64_t known = kernel_handles.get(key_of(kernel))) {
    const uint32_t library = known >> 32;
    const uint32_t owner = library != kUnknownOwner ? library_in(library, context).owner : library;
    remember(function, owner, static_cast<format::Id>(known));
  }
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
