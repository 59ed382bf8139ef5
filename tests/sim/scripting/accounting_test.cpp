// The simulator's account of memory, which other tests take as the truth.
#include <sys/resource.h>

#include "tests/sim/control.h"
#include "tests/sim/fixture.h"

namespace sim_test {
namespace {

// Each test starts from empty accounting, on two GPUs of 16 GiB.
void with_two_gpus(const std::function<void()>& body) {
  in_new_process({{"CUDASIM_DEVICES", "2"}}, body);
}

size_t free_bytes() {
  size_t free = 0;
  MUST(cuMemGetInfo(&free, nullptr));
  return free;
}

TEST(Accounting, EachKindOfAllocationCountsToTheByte) {
  with_two_gpus([] {
    const Gpu gpu(1);
    size_t expected = 0;
    const auto adds = [&](size_t bytes, CUresult result) {
      MUST(result);
      EXPECT_EQ(cudasim_device_bytes(1), expected += bytes) << "adding " << bytes;
    };
    CUdeviceptr address = 0;
    size_t pitch = 0;
    CUarray array = nullptr;
    CUmipmappedArray mipmap = nullptr;
    const CUDA_ARRAY3D_DESCRIPTOR shape{8, 4, 2, CU_AD_FORMAT_HALF, 4, 0};
    adds(1001, cuMemAlloc(&address, 1001));
    adds(3 * 1024, cuMemAllocPitch(&address, &pitch, 513, 3, 4));
    adds(77, cuMemAllocManaged(&address, 77, CU_MEM_ATTACH_GLOBAL));
    adds(64 * 8, cuArray3DCreate(&array, &shape));
    adds((64 + 8 + 2 + 1) * 8, cuMipmappedArrayCreate(&mipmap, &shape, 10));
    adds(33, cuMemAllocAsync(&address, 33, nullptr));
    EXPECT_EQ(free_bytes(), 16 * kGib - expected);
    EXPECT_EQ(cudasim_device_bytes(0), 0);

    MUST(cuMipmappedArrayDestroy(mipmap));
    MUST(cuArrayDestroy(array));
    MUST(cuMemFreeAsync(address, nullptr));
    EXPECT_EQ(cudasim_device_bytes(1), 1001 + 3 * 1024 + 77);
    EXPECT_EQ(cudasim_device_peak_bytes(1), expected);
  });
}

TEST(Accounting, AFreeIsCreditedToTheDeviceThatHeldTheBlock) {
  with_two_gpus([] {
    const Gpu first(0);
    const CUdeviceptr address = allocate(100);
    const Gpu second(1);
    allocate(200);
    on_other_thread([&] { MUST(cuMemFree(address)); });
    EXPECT_EQ(cudasim_device_bytes(0), 0);
    EXPECT_EQ(cudasim_device_bytes(1), 200);
  });
}

TEST(Accounting, PhysicalMemoryIsHeldUntilReleasedAndUnmappedWithNoContext) {
  with_two_gpus([] {
    MUST(cuInit(0));
    const CUmemAllocationProp properties = memory_on(1);
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr start = 0;
    MUST(cuMemCreate(&handle, 2 * kMib, &properties, 0));
    MUST(cuMemAddressReserve(&start, kGib, 0, 0, 0));
    EXPECT_EQ(cudasim_reserved_bytes(), kGib);
    MUST(cuMemMap(start, 2 * kMib, 0, handle, 0));
    MUST(cuMemMap(start + 2 * kMib, 2 * kMib, 0, handle, 0));
    MUST(cuMemRelease(handle));
    MUST(cuMemRetainAllocationHandle(&handle, reinterpret_cast<void*>(start)));
    MUST(cuMemUnmap(start, 4 * kMib));
    EXPECT_EQ(cudasim_device_bytes(1), 2 * kMib);
    MUST(cuMemMap(start, 2 * kMib, 0, handle, 0));
    MUST(cuMemRelease(handle));
    EXPECT_EQ(cudasim_device_bytes(1), 2 * kMib);
    MUST(cuMemUnmap(start, 2 * kMib));
    MUST(cuMemAddressFree(start, kGib));
    EXPECT_EQ(cudasim_device_bytes(1), 0);
    EXPECT_EQ(cudasim_reserved_bytes(), 0);
  });
}

TEST(Accounting, AResetGivesBackMemoryAndClearsAFault) {
  in_new_process({{"CUDASIM_MEMORY_MIB", "1000"}, {"CUDASIM_CONTEXT_MIB", "300"}}, [] {
    CUcontext context = nullptr;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    const Flag flag;
    EXPECT_EQ(cudasim_pinned_bytes(), 4);
    allocate(free_bytes());
    EXPECT_EQ(cudasim_device_bytes(0), 700 * kMib);
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
    cudasim_fault_next(CUDA_ERROR_ILLEGAL_ADDRESS);
    flag.set(nullptr);
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);

    MUST(cuDevicePrimaryCtxReset(0));
    EXPECT_EQ(cudasim_device_bytes(0), 0);
    EXPECT_EQ(cudasim_pinned_bytes(), 0);
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    EXPECT_EQ(free_bytes(), 700 * kMib);
  });
}

TEST(Accounting, APoolsCacheLowersFreeMemoryAndIsNotInUse) {
  with_two_gpus([] {
    const Gpu gpu;
    CUmemoryPool pool = nullptr;
    cuuint64_t threshold = 10 * kGib;
    CUdeviceptr address = 0;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    MUST(cuMemAllocAsync(&address, 12 * kGib, nullptr));
    MUST(cuMemFreeAsync(address, nullptr));
    EXPECT_EQ(cudasim_device_bytes(0), 0);
    EXPECT_EQ(free_bytes(), 6 * kGib);
    EXPECT_EQ(cuMemAllocAsync(&address, 16 * kGib, nullptr), CUDA_SUCCESS);
  });
}

TEST(Accounting, FillingAndCopyingAWholeGpuTakesLittleRealMemory) {
  with_two_gpus([] {
    const auto peak_kib = [] {
      rusage usage{};
      getrusage(RUSAGE_SELF, &usage);
      return usage.ru_maxrss;
    };
    const long before = peak_kib();
    const Gpu first(0);
    const CUdeviceptr source = allocate(14 * kGib);
    MUST(cuMemsetD32(source, 0x04030201, 14 * kGib / 4));
    MUST(cuCtxSynchronize());
    const Gpu second(1);
    const CUdeviceptr target = allocate(14 * kGib);
    MUST(cuMemcpyPeer(target, second.context, source + 1, first.context, 14 * kGib - 1));
    EXPECT_EQ(read_word(target + 13 * kGib), 0x01040302);
    EXPECT_LT(peak_kib() - before, 32 << 10);
  });
}

}  // namespace
}  // namespace sim_test
