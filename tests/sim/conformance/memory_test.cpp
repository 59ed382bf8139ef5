// Allocation, copies and fills. Other programs may share a GPU, so nothing here counts bytes.
#include <array>
#include <random>
#include <vector>

#include "tests/sim/fixture.h"

namespace sim_test {
namespace {

using Memory = GpuTest;
using Copies = GpuTest;

template <class T>
T attribute(CUpointer_attribute which, CUdeviceptr address) {
  T value{};
  MUST(cuPointerGetAttribute(&value, which, address));
  return value;
}

bool is_known(CUdeviceptr address) {
  unsigned type = 0;
  return cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CUDA_SUCCESS;
}

TEST_F(Memory, RunningOutDoesNotStick) {
  size_t free = 0;
  size_t total = 0;
  MUST(cuMemGetInfo(&free, &total));
  EXPECT_LE(free, total);
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 2 * total), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemAlloc(&address, 1), CUDA_SUCCESS);
  EXPECT_EQ(address % 256, 0);
  EXPECT_EQ(cuMemFree(address), CUDA_SUCCESS);
  EXPECT_EQ(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Memory, APointerKnowsItsAllocation) {
  const CUdeviceptr start = allocate(4 * kMib);
  const CUdeviceptr inside = start + 100;
  EXPECT_EQ(attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, inside), CU_MEMORYTYPE_DEVICE);
  EXPECT_EQ(attribute<CUcontext>(CU_POINTER_ATTRIBUTE_CONTEXT, inside), gpu->context);
  EXPECT_EQ(attribute<int>(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, inside), 0);
  EXPECT_EQ(attribute<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, inside), start);
  EXPECT_EQ(attribute<size_t>(CU_POINTER_ATTRIBUTE_RANGE_SIZE, inside), 4 * kMib);
  EXPECT_EQ(attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, Flag().address),
            CU_MEMORYTYPE_HOST);
}

TEST_F(Memory, OnlyThePluralQueryAcceptsAnUnknownPointer) {
  unsigned type = 7;
  const auto address = reinterpret_cast<CUdeviceptr>(&type);
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* result = &type;
  EXPECT_EQ(cuPointerGetAttribute(result, which, address), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuPointerGetAttributes(1, &which, &result, address), CUDA_SUCCESS);
  EXPECT_EQ(type, 0);
}

TEST_F(Memory, AContextTakesItsAllocationsWithItButNotThoseOfPools) {
  CUdeviceptr plain = 0;
  CUdeviceptr pooled = 0;
  {
    const Gpu other;
    plain = allocate(4 * kMib);
    MUST(cuMemAllocAsync(&pooled, kMib, nullptr));
    MUST(cuCtxSynchronize());
  }
  EXPECT_FALSE(is_known(plain));
  EXPECT_EQ(cuMemFreeAsync(pooled, stream), CUDA_SUCCESS);
}

TEST_F(Memory, AMappingOutlivesItsHandle) {
  const CUmemAllocationProp properties = memory_on(0);
  size_t size = 0;
  MUST(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  CUmemGenericAllocationHandle handle = 0;
  EXPECT_EQ(cuMemCreate(&handle, size + 1, &properties, 0), CUDA_ERROR_INVALID_VALUE);
  MUST(cuMemCreate(&handle, size, &properties, 0));
  CUdeviceptr start = 0;
  MUST(cuMemAddressReserve(&start, 4 * size, 0, 0, 0));
  MUST(cuMemMap(start + size, size, 0, handle, 0));
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  MUST(cuMemSetAccess(start + size, size, &access, 1));

  CUmemGenericAllocationHandle retained = 0;
  MUST(cuMemRetainAllocationHandle(&retained, reinterpret_cast<void*>(start + size + 8)));
  EXPECT_EQ(retained, handle);
  MUST(cuMemRelease(handle));
  MUST(cuMemRelease(retained));
  MUST(cuMemsetD32(start + size, 42, 1));
  EXPECT_EQ(read_word(start + size), 42);
  EXPECT_EQ(attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, start + size),
            CU_MEMORYTYPE_DEVICE);
  EXPECT_EQ(attribute<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start + size), start);
  MUST(cuMemUnmap(start + size, size));
  MUST(cuMemAddressFree(start, 4 * size));
}

TEST_F(Memory, APoolKeepsFreedMemoryUntilTrimmed) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = memory_on(0).location;
  CUmemoryPool pool = nullptr;
  MUST(cuMemPoolCreate(&pool, &properties));
  cuuint64_t threshold = UINT64_MAX;
  MUST(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
  const auto bytes = [&](CUmemPool_attribute which) {
    cuuint64_t value = 0;
    MUST(cuStreamSynchronize(stream));
    MUST(cuMemPoolGetAttribute(pool, which, &value));
    return value;
  };
  CUdeviceptr address = 0;
  MUST(cuMemAllocFromPoolAsync(&address, 8 * kMib, pool, stream));
  EXPECT_GE(bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 8 * kMib);
  MUST(cuMemFreeAsync(address, stream));
  EXPECT_EQ(bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
  EXPECT_GE(bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 8 * kMib);
  MUST(cuMemPoolTrimTo(pool, 0));
  EXPECT_EQ(bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);
  MUST(cuMemPoolDestroy(pool));
}

TEST_F(Memory, MipmapLevelsHalve) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{64, 16, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  CUmipmappedArray mipmap = nullptr;
  CUarray level = nullptr;
  CUDA_ARRAY3D_DESCRIPTOR found{};
  MUST(cuMipmappedArrayCreate(&mipmap, &shape, 3));
  MUST(cuMipmappedArrayGetLevel(&level, mipmap, 2));
  MUST(cuArray3DGetDescriptor(&found, level));
  EXPECT_EQ(found.Width, 16);
  EXPECT_EQ(found.Height, 4);
  EXPECT_EQ(cuMipmappedArrayGetLevel(&level, mipmap, 3), CUDA_ERROR_INVALID_VALUE);
  MUST(cuMipmappedArrayDestroy(mipmap));
}

TEST_F(Memory, AStreamWritesValuesToRegisteredMemory) {
  alignas(65536) static unsigned words[16384];
  words[1] = 0;
  MUST(cuMemHostRegister(words, sizeof words, CU_MEMHOSTREGISTER_DEVICEMAP));
  EXPECT_EQ(cuMemHostRegister(words, sizeof words, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CUdeviceptr address = 0;
  MUST(cuMemHostGetDevicePointer(&address, &words[1], 0));
  MUST(cuStreamWriteValue32(stream, address, 77, 0));
  MUST(cuStreamSynchronize(stream));
  EXPECT_EQ(words[1], 77);
  MUST(cuMemHostUnregister(words));
  EXPECT_EQ(cuMemHostUnregister(words), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

TEST_F(Copies, ABlockingUploadHasReadItsSourceOnReturn) {
  const CUdeviceptr address = allocate(4);
  unsigned word = 5;
  MUST(cuMemcpyHtoD(address, &word, sizeof word));
  word = 6;
  EXPECT_EQ(read_word(address), 5);
}

TEST_F(Copies, ABlockingUploadWaitsForEarlierWork) {
  const Flag flag;
  const CUdeviceptr address = allocate(4);
  const unsigned word = 5;
  gpu->delay(nullptr);
  flag.set(nullptr);
  MUST(cuMemcpyHtoD(address, &word, sizeof word));
  EXPECT_EQ(flag.value(), 1);
}

TEST_F(Copies, ABlockingDownloadFollowsBlockingStreams) {
  const CUdeviceptr address = allocate(4);
  CUstream blocking = new_stream(CU_STREAM_DEFAULT);
  gpu->delay(blocking);
  MUST(cuMemsetD32Async(address, 9, 1, blocking));
  EXPECT_EQ(read_word(address), 9);
}

TEST_F(Copies, ThoseWithinTheDeviceDoNotBlock) {
  const CUdeviceptr address = allocate(8);
  Gate gate(nullptr);
  MUST(cuMemsetD32(address, 3, 1));
  MUST(cuMemcpyDtoD(address + 4, address, 4));
  EXPECT_EQ(cuStreamQuery(nullptr), CUDA_ERROR_NOT_READY);
  gate.open();
  EXPECT_EQ(read_word(address + 4), 3);
}

TEST_F(Copies, AFillOfPinnedMemoryBlocks) {
  const Flag flag;
  gpu->delay(nullptr);
  MUST(cuMemsetD16(flag.address, 0x1234, 2));
  EXPECT_EQ(flag.value(), 0x12341234);
}

TEST_F(Copies, RowsPassThroughPitchedMemoryAndAnArray) {
  CUdeviceptr rows = 0;
  size_t pitch = 0;
  MUST(cuMemAllocPitch(&rows, &pitch, 3, 2, 4));
  MUST(cuMemsetD2D8(rows, pitch, 1, 3, 2));
  MUST(cuMemsetD8(rows + pitch + 1, 2, 1));
  const CUDA_ARRAY_DESCRIPTOR shape{3, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  CUarray array = nullptr;
  MUST(cuArrayCreate(&array, &shape));
  std::array<char, 6> bytes{};

  CUDA_MEMCPY2D in{};
  in.WidthInBytes = 3;
  in.Height = 2;
  CUDA_MEMCPY2D out = in;
  in.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  in.srcDevice = rows;
  in.srcPitch = pitch;
  in.dstMemoryType = out.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  in.dstArray = out.srcArray = array;
  out.dstMemoryType = CU_MEMORYTYPE_HOST;
  out.dstHost = bytes.data();
  out.dstPitch = 3;
  MUST(cuMemcpy2D(&in));
  MUST(cuMemcpy2D(&out));
  EXPECT_EQ(bytes, (std::array<char, 6>{1, 1, 1, 1, 2, 1}));
}

// The simulator notes long fills and does not write them, so mix long ranges with short ones.
TEST_F(Copies, RandomCopiesAndFillsAgreeWithPlainMemory) {
  constexpr size_t kSize = 6 * kMib;
  std::mt19937 random(1);
  const CUdeviceptr device[] = {allocate(kSize), allocate(kSize)};
  std::vector<char> expected[] = {std::vector<char>(kSize), std::vector<char>(kSize)};
  for (const CUdeviceptr start : device) MUST(cuMemsetD8(start, 0, kSize));
  std::vector<char> host(kSize);
  for (int step = 0; step < 300; ++step) {
    const size_t to = random() % 2;
    const size_t size = 4 + random() % (random() % 2 ? 64 : kSize / 2) / 4 * 4;
    const size_t target = random() % (kSize - size);
    const size_t source = random() % (kSize - size);
    if (const auto word = static_cast<unsigned>(random()); step % 3 == 0) {
      MUST(cuMemsetD32(device[to] + target / 4 * 4, word, size / 4));
      std::fill_n(reinterpret_cast<unsigned*>(expected[to].data()) + target / 4, size / 4, word);
      continue;
    }
    const char* bytes = &expected[1 - to][source];
    MUST(step % 3 == 1 ? cuMemcpyDtoD(device[to] + target, device[1 - to] + source, size)
                       : cuMemcpyHtoD(device[to] + target, bytes, size));
    std::copy_n(bytes, size, &expected[to][target]);
    MUST(cuMemcpyDtoH(host.data(), device[to], kSize));
    ASSERT_TRUE(host == expected[to]) << "step " << step;
  }
}

}  // namespace
}  // namespace sim_test
