// Programs that hold memory, and run out of it.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/e2e/client/gpu.h"
#include "tests/sim/control.h"

using namespace client;

extern "C" CUresult grow_pool(size_t bytes);
extern "C" void create_client(const void* api, const char* allocator, int preallocate);

namespace {

CUdeviceptr newest = 0;

CUresult create_physical(size_t bytes) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemGenericAllocationHandle handle = 0;
  return cuMemCreate(&handle, bytes, &properties, 0);
}

CUresult create_without_context(size_t bytes) {
  CUresult result = CUDA_SUCCESS;
  std::thread([&] { result = create_physical(bytes); }).join();
  return result;
}

CUresult create_array(size_t bytes) {
  const CUDA_ARRAY_DESCRIPTOR shape = {kMib / 4, bytes / kMib, CU_AD_FORMAT_FLOAT, 1};
  CUarray array = nullptr;
  return cuArrayCreate(&array, &shape);
}

CUresult keep_freed_bytes_in_pool() {
  CUmemoryPool pool = nullptr;
  cuuint64_t all = UINT64_MAX;
  MUST(cuDeviceGetDefaultMemPool(&pool, 0));
  return cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &all);
}

CUresult tell_figures() {
  size_t free = 0;
  size_t total = 0;
  MUST(cuMemGetInfo(&free, &total));
  tell("free_mib", static_cast<long long>(free / kMib));
  tell("total_mib", static_cast<long long>(total / kMib));
  MUST(cuDeviceTotalMem(&total, 0));
  tell("device_mib", static_cast<long long>(total / kMib));
  return CUDA_SUCCESS;
}

int create_handle() {
  const char* handle = nullptr;
  void* library = dlopen(std::getenv("DNN_LIBRARY"), RTLD_NOW);
  REQUIRE(library != nullptr);
  return reinterpret_cast<int (*)(const char**)>(dlsym(library, "cudnnCreate"))(&handle);
}

int start_xla(const char* allocator, int preallocate) {
  void* get_api = dlsym(dlopen("libxla_cuda_plugin.so", RTLD_NOW), "GetPjrtApi");
  create_client(reinterpret_cast<const void* (*)()>(get_api)(), allocator, preallocate);
  return 0;
}

int take_step(const char* step) {
  const size_t length = std::strcspn(step, "=");
  const auto is = [&](const char* name) {
    return std::strlen(name) == length && std::strncmp(step, name, length) == 0;
  };
  const size_t bytes =
      step[length] != '\0' ? std::strtoull(step + length + 1, nullptr, 10) * kMib : 0;
  size_t pitch = 0;
  void* pointer = nullptr;
  CUcontext context = nullptr;
  if (is("start")) return start(), 0;
  if (is("context")) return cuInit(0), cuDevicePrimaryCtxRetain(&context, 0);
  if (is("plain")) return AT("plain"), cuMemAlloc(&newest, bytes);
  if (is("pitched")) return cuMemAllocPitch(&newest, &pitch, kMib - 100, bytes / kMib, 4);
  if (is("managed")) return AT("managed"), cuMemAllocManaged(&newest, bytes, CU_MEM_ATTACH_GLOBAL);
  if (is("array")) return create_array(bytes);
  if (is("ordered")) return cuMemAllocAsync(&newest, bytes, nullptr);
  if (is("physical")) return create_without_context(bytes);
  if (is("pinned")) return cuMemHostAlloc(&pointer, bytes, 0);
  if (is("pool")) return AT("pool"), grow_pool(bytes);
  if (is("free")) return cuMemFree(newest);
  if (is("cache")) return keep_freed_bytes_in_pool();
  if (is("figures")) return tell_figures();
  if (is("handle")) return create_handle();
  if (is("xla")) return start_xla("default", -1);
  if (is("xla_preallocating")) return start_xla("bfc", 1);
  if (is("xla_growing")) return start_xla("default", 0);
  if (is("xla_async")) return start_xla("cuda_async", -1);
  if (is("tensorflow")) return std::puts(std::getenv("TF_FORCE_GPU_ALLOW_GROWTH")) < 0;
  if (is("work")) return launch("work"), cuCtxSynchronize();
  REQUIRE(is("fail"));
  return 1;
}

}  // namespace

// Takes the steps, such as plain=100 for 100 MiB, and exits with 1 at the first that fails. One
// that starts with ! must fail with error 2.
SCENARIO(steps) {
  for (int index = 0; std::strcmp(argument(index), "end") != 0; ++index) {
    const char* step = argument(index);
    if (step[0] == '!') {
      REQUIRE_RESULT(take_step(step + 1), CUDA_ERROR_OUT_OF_MEMORY);
    } else if (take_step(step) != 0) {
      std::exit(1);
    }
  }
}

// Each thread takes blocks until it is refused, and gives them back, many times over.
SCENARIO(race) {
  CUcontext context = start();
  std::vector<std::jthread> threads;
  for (size_t size = 1; size <= 8; ++size) {
    threads.emplace_back([=] {
      MUST(cuCtxSetCurrent(context));
      for (int round = 0; round < 150; ++round) {
        std::vector<CUdeviceptr> blocks;
        for (CUdeviceptr block = 0; cuMemAlloc(&block, size * 8 * kMib) == CUDA_SUCCESS;) {
          blocks.push_back(block);
        }
        for (const CUdeviceptr block : blocks) MUST(cuMemFree(block));
      }
    });
  }
  threads.clear();
  tell("peak_mib", static_cast<long long>(cudasim_device_peak_bytes(0) / kMib));
  tell_figures();
}

// A capture that the shim's own calls had disturbed would not end well.
SCENARIO(capture) {
  start();
  CUstream stream = new_stream();
  begin_capture(stream);
  CUdeviceptr in_graph = 0;
  MUST(cuMemAllocAsync(&in_graph, 100 * kMib, stream));
  MUST(create_physical(64 * kMib));
  REQUIRE_RESULT(create_physical(16 * kGib - 512 * kMib), CUDA_ERROR_OUT_OF_MEMORY);
  MUST(cuMemFreeAsync(in_graph, stream));
  MUST(cuGraphLaunch(instantiate(end_capture(stream)), stream));
  MUST(cuStreamSynchronize(stream));
}

// Allocates from more stacks than the smallest trace has room for, until it is refused.
static int fill_from_new_stacks(unsigned path, int depth) {
  CUdeviceptr block = 0;
  if (depth == 0) return cuMemAlloc(&block, kMib);
  if (path % 2 == 0) return fill_from_new_stacks(path / 2, depth - 1);
  return -fill_from_new_stacks(path / 2, depth - 1);
}

SCENARIO(many_stacks) {
  start();
  unsigned blocks = 0;
  while (fill_from_new_stacks(blocks, 14) == 0) ++blocks;
  tell("blocks", blocks);
}
