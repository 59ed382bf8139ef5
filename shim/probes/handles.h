// The calls that create a library's handle. They are where a broken installation or a full GPU
// first shows, under a status that seldom says which.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Each returns an int, zero for success, in every major version. Pointers stand for their types.
#define GPUSHIM_HANDLE_CALLS(X)                                                           \
  X(cudnnCreate, (void* handle), (handle))                                                \
  X(cublasCreate_v2, (void* handle), (handle))                                            \
  X(cublasLtCreate, (void* handle), (handle))                                             \
  X(cusolverDnCreate, (void* handle), (handle))                                           \
  X(cusolverSpCreate, (void* handle), (handle))                                           \
  X(cusparseCreate, (void* handle), (handle))                                             \
  X(cufftCreate, (void* plan), (plan))                                                    \
  X(cufftPlan1d, (void* plan, int x, int type, int batch), (plan, x, type, batch))        \
  X(cufftPlan2d, (void* plan, int x, int y, int type), (plan, x, y, type))                \
  X(cufftPlan3d, (void* plan, int x, int y, int z, int type), (plan, x, y, z, type))      \
  X(cufftPlanMany,                                                                        \
    (void* plan, int rank, int* sizes, int* in, int in_stride, int in_distance, int* out, \
     int out_stride, int out_distance, int type, int batch),                              \
    (plan, rank, sizes, in, in_stride, in_distance, out, out_stride, out_distance, type, batch))

namespace gpushim::probes {

#define GPUSHIM_ENUMERATOR(name, parameters, arguments) name,
enum class HandleCall : uint8_t { GPUSHIM_HANDLE_CALLS(GPUSHIM_ENUMERATOR) kNone };
#undef GPUSHIM_ENUMERATOR

const char* name_of(HandleCall call);
// kNone for any other name.
HandleCall find_handle_call(std::string_view name);

// Records the creation, which `forward(arguments)` does by calling `target`.
int create_handle(HandleCall call, const void* target, int (*forward)(void*), void* arguments);

template <typename Forward>
int create_handle(HandleCall call, const void* target, Forward forward) {
  const auto run = [](void* closure) { return (*static_cast<Forward*>(closure))(); };
  return create_handle(call, target, run, &forward);
}

// An address that the program can keep in place of the library's function, or else `target` itself.
void* substitute(HandleCall call, void* target);

// Call when a library has been unloaded.
void forget_unloaded_handle_calls();

}  // namespace gpushim::probes
