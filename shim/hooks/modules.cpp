// Modules and libraries, and the kernels that are looked up or enumerated in them.
#include <algorithm>
#include <span>

#include "shim/hooks.h"
#include "shim/hooks/event.h"
#include "shim/objects/kernels.h"
#include "shim/probes/images.h"

namespace gpushim {
namespace {

// A load can take minutes, while the driver compiles PTX.
template <typename Handle, typename... Arguments>
CUresult load(const Call& call, const probes::Image& image, Handle* loaded,
              Arguments... arguments) {
  objects::Context& context = call.thread.context();
  const Event event(call, {format::EventKind::kModuleLoad,
                           0,
                           call.thread.capture_stacks(),
                           0,
                           context,
                           trace::epoch(),
                           {.duration = {}}});
  const CUresult result = call.forward(loaded, arguments...);
  event.record().detail.duration.nanoseconds = event.elapsed();
  if (result == CUDA_SUCCESS && loaded != nullptr) {
    event.record().detail.duration.handle = key_of(*loaded);
    if constexpr (std::is_same_v<Handle, CUmodule>) objects::add_module(*loaded, context);
    if constexpr (std::is_same_v<Handle, CUlibrary>) probes::remember_image(*loaded, image);
  }
  if (result != CUDA_SUCCESS) probes::note_failed_load(call.thread, result, image);
  return event.finish(result);
}

template <typename Handle, typename Owner>
CUresult look_up(const Call& call, Handle* kernel, Owner owner, const char* name) {
  const CUresult result = call.forward(kernel, owner, name);
  if (result == CUDA_SUCCESS && kernel != nullptr) objects::add_kernel(*kernel, owner, name);
  if constexpr (std::is_same_v<Owner, CUlibrary>) probes::note_use(call.thread, result, owner);
  return result;
}

// The array may have room for more than there are, and then its end holds anything.
template <typename Handle, typename Owner>
CUresult enumerate(const Call& call, Handle* kernels, unsigned room, Owner owner,
                   CUresult (*count_kernels)(unsigned*, Owner)) {
  const CUresult result = call.forward(kernels, room, owner);
  unsigned count = 0;
  if (result == CUDA_SUCCESS && kernels != nullptr &&
      count_kernels(&count, owner) == CUDA_SUCCESS) {
    for (Handle kernel : std::span(kernels, std::min(count, room)))
      objects::add_enumerated(kernel, owner);
  }
  if constexpr (std::is_same_v<Owner, CUlibrary>) probes::note_use(call.thread, result, owner);
  return result;
}

}  // namespace

CUresult hook::cuModuleLoad(const Call& call, CUmodule* module, const char* path) {
  return load(call, {.path = path}, module, path);
}

CUresult hook::cuModuleLoadData(const Call& call, CUmodule* module, const void* image) {
  return load(call, {image}, module, image);
}

CUresult hook::cuModuleLoadDataEx(const Call& call, CUmodule* module, const void* image,
                                  unsigned count, CUjit_option* options, void** values) {
  return load(call, {image, nullptr, count, options, values}, module, image, count, options,
              values);
}

CUresult hook::cuModuleLoadFatBinary(const Call& call, CUmodule* module, const void* image) {
  return load(call, {image}, module, image);
}

CUresult hook::cuLibraryLoadData(const Call& call, CUlibrary* library, const void* image,
                                 CUjit_option* jit_options, void** jit_values, unsigned jit_count,
                                 CUlibraryOption* options, void** values, unsigned count) {
  return load(call, {image, nullptr, jit_count, jit_options, jit_values}, library, image,
              jit_options, jit_values, jit_count, options, values, count);
}

CUresult hook::cuLibraryLoadFromFile(const Call& call, CUlibrary* library, const char* path,
                                     CUjit_option* jit_options, void** jit_values,
                                     unsigned jit_count, CUlibraryOption* options, void** values,
                                     unsigned count) {
  return load(call, {nullptr, path, jit_count, jit_options, jit_values}, library, path, jit_options,
              jit_values, jit_count, options, values, count);
}

// Names are forgotten first, since the driver may give their handles to another thread at once.
CUresult hook::cuModuleUnload(const Call& call, CUmodule module) {
  objects::forget_kernels_of(module);
  return call.forward(module);
}

CUresult hook::cuLibraryUnload(const Call& call, CUlibrary library) {
  objects::forget_kernels_of(library);
  probes::forget_image(library);
  return call.forward(library);
}

CUresult hook::cuModuleGetFunction(const Call& call, CUfunction* function, CUmodule module,
                                   const char* name) {
  return look_up(call, function, module, name);
}

CUresult hook::cuLibraryGetKernel(const Call& call, CUkernel* kernel, CUlibrary library,
                                  const char* name) {
  return look_up(call, kernel, library, name);
}

CUresult hook::cuModuleEnumerateFunctions(const Call& call, CUfunction* functions, unsigned room,
                                          CUmodule module) {
  return enumerate(call, functions, room, module, GPUSHIM_DRIVER(cuModuleGetFunctionCount));
}

CUresult hook::cuLibraryEnumerateKernels(const Call& call, CUkernel* kernels, unsigned room,
                                         CUlibrary library) {
  return enumerate(call, kernels, room, library, GPUSHIM_DRIVER(cuLibraryGetKernelCount));
}

CUresult hook::cuLibraryGetModule(const Call& call, CUmodule* module, CUlibrary library) {
  const CUresult result = call.forward(module, library);
  if (result == CUDA_SUCCESS && module != nullptr) {
    objects::add_library_module(*module, library, call.thread.context());
  }
  probes::note_use(call.thread, result, library);
  return result;
}

CUresult hook::cuKernelGetFunction(const Call& call, CUfunction* function, CUkernel kernel) {
  const CUresult result = call.forward(function, kernel);
  if (result == CUDA_SUCCESS && function != nullptr) {
    objects::add_kernel_alias(*function, kernel, call.thread.context());
  }
  probes::note_use(call.thread, result, kernel);
  return result;
}

}  // namespace gpushim
