// Kernels that fault. On a GPU that ruins the process, so each runs in a new one.
#include "tests/sim/fixture.h"

namespace sim_test {
namespace {

class Faults : public testing::Test {
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << "skipped: no GPU";
  }
};

void with_faulting_kernels(const std::function<void(Gpu&)>& body) {
  in_new_process({{"CUDASIM_FAULT", test_kernels::kSimulatedFaults}}, [&] {
    Gpu gpu;
    body(gpu);
  });
}

TEST_F(Faults, OneSurfacesAfterItsLaunchAndSticks) {
  with_faulting_kernels([](Gpu& gpu) {
    CUdeviceptr address = allocate(4);
    unsigned word = 0;
    EXPECT_EQ(launch(gpu.function(test_kernels::kIllegalAddress), nullptr), CUDA_SUCCESS);
    EXPECT_EQ(cuMemcpyDtoH(&word, address, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(launch(gpu.no_op, nullptr), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
  });
}

// This is how the shim tells an error that broke its context from one that did not.
TEST_F(Faults, AQueryOfTheLegacyStreamGivesOnlyAnErrorThatSticks) {
  with_faulting_kernels([](Gpu& gpu) {
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, size_t{1} << 50), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(cuStreamQuery(CU_STREAM_LEGACY), CUDA_SUCCESS);
    CUstream stream = new_stream();
    MUST(launch(gpu.function(test_kernels::kIllegalAddress), stream));
    EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(cuStreamQuery(CU_STREAM_LEGACY), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  });
}

TEST_F(Faults, AnAssertSurfacesInAQuery) {
  with_faulting_kernels([](Gpu& gpu) {
    CUstream stream = new_stream();
    EXPECT_EQ(launch(gpu.function(test_kernels::kDeviceAssert), stream), CUDA_SUCCESS);
    EXPECT_EQ(poll([&] { return cuStreamQuery(stream); }), CUDA_ERROR_ASSERT);
  });
}

TEST_F(Faults, OneInAGraphWaitsForItsLaunch) {
  with_faulting_kernels([](Gpu& gpu) {
    CUstream stream = new_stream();
    CUfunction bad = gpu.function(test_kernels::kIllegalAddress);
    CUgraphExec executable = instantiate(capture(stream, [&] { MUST(launch(bad, stream)); }));
    EXPECT_EQ(cuCtxSynchronize(), CUDA_SUCCESS);
    EXPECT_EQ(cuGraphLaunch(executable, stream), CUDA_SUCCESS);
    EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
  });
}

TEST_F(Faults, WorkBehindOneNeverRunsButCallbacksHearOfIt) {
  with_faulting_kernels([](Gpu& gpu) {
    // The program's own memory, which stays readable whatever becomes of the context.
    alignas(65536) static unsigned marks[16384];
    static std::atomic<CUresult> heard = CUDA_ERROR_NOT_READY;
    CUdeviceptr address = 0;
    MUST(cuMemHostRegister(marks, sizeof marks, CU_MEMHOSTREGISTER_DEVICEMAP));
    MUST(cuMemHostGetDevicePointer(&address, marks, 0));
    CUfunction bad = gpu.function(test_kernels::kIllegalAddress);
    MUST(cuFuncLoad(bad));
    CUstream stream = new_stream();
    Gate gate(stream);
    MUST(cuStreamWriteValue32(stream, address, 1, 0));
    MUST(launch(bad, stream));
    MUST(cuStreamWriteValue32(stream, address, 2, 0));
    MUST(cuLaunchHostFunc(
        stream, [](void*) { marks[1] = 1; }, nullptr));
    MUST(cuStreamAddCallback(
        stream, [](CUstream, CUresult status, void*) { heard = status; }, nullptr, 0));
    gate.open();
    EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_NE(poll([] { return heard.load(); }), CUDA_SUCCESS);
    EXPECT_EQ(marks[0], 1);
    EXPECT_EQ(marks[1], 0);
  });
}

}  // namespace
}  // namespace sim_test
