// Messages that the installed packages and libraries decide.
#include <gmock/gmock.h>

#include "tests/unit/messages_fixture.h"

namespace gpushim {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST_F(Messages, AConvolutionWithNoEngineIsOutOfMemoryIfAnAllocationFailed) {
  trace->hold("PyTorch", 15 * kGib);
  trace->run_out(kGib, 1 << 20);
  trace->launch("fill");
  EXPECT_THAT(answer("RuntimeError: Unable to find a valid cuDNN algorithm to run convolution"),
              StartsWith("out-of-memory/"));
}

TEST_F(Messages, AnExtensionIsSetBesideThePyTorchThatItDemands) {
  const char* error =
      "ImportError: /v/site-packages/vllm/_C.abi3.so: undefined symbol: _ZN3c104cuda9SetDeviceEi";
  for (const std::string torch : {"2.5.1", "2.4.0+cu121"}) {
    installed("torch", torch.c_str());
    installed("vllm", "0.6.0");
    found(fact::kNeedsTorch, 0, "2.4.0", "vllm");
    EXPECT_THAT(
        answer(error),
        HasSubstr(torch == "2.5.1"
                      ? "vllm 0.6.0 was compiled against PyTorch 2.4.0, but 2.5.1 is installed"
                      : "against another build of PyTorch"));
  }
}

TEST_F(Messages, ABuildIsBlamedOnTheToolkitOnlyIfItsMajorVersionDiffers) {
  const auto built_with = [&](const char* toolkit) {
    found(fact::kToolkit, 0, toolkit);
    found(fact::kTorchCuda, 0, "12.1");
    return answer("RuntimeError: Error building extension 'fused_adam'");
  };
  EXPECT_THAT(built_with("11.8.0"), HasSubstr("Install the CUDA 12.1 toolkit"));
  EXPECT_THAT(built_with("12.4.1"), HasSubstr("compiler's first error"));
}

TEST_F(Messages, AGpuIsCalledTooOldOnlyIfItIs) {
  const char* error = "RuntimeError: FlashAttention only supports Ampere GPUs or newer.";
  has_gpu(7, 5);
  EXPECT_THAT(answer(error), AllOf(HasSubstr("7.5 (Turing)"), HasSubstr("sdpa")));
  has_gpu(12, 0);
  EXPECT_THAT(answer(error), HasSubstr("build does not recognize it"));
}

TEST_F(Messages, AnEngineIsToldTheSettingThatWouldFit) {
  EXPECT_THAT(answer("ValueError: The model's max seq len (32768) is larger than the maximum "
                     "number of tokens that can be stored in KV cache (7344)."),
              HasSubstr("--max-model-len 7344"));
  EXPECT_THAT(answer("ValueError: Free memory on device (6.0/24.0 GiB) on startup is less than "
                     "desired GPU memory utilization (0.9, 21.6 GiB)."),
              AllOf(HasSubstr("held 18.0 GiB"), HasSubstr("--gpu-memory-utilization 0.24")));
}

TEST_F(Messages, JaxIsCalledCpuOnlyUnlessItHasItsPlugin) {
  installed("jax", "0.5.0");
  EXPECT_THAT(answer("RuntimeError: Unknown backend gpu"),
              StartsWith("cpu-only-build/jax certain"));
  installed("jax_cuda12_plugin", "0.5.0");
  EXPECT_THAT(answer("RuntimeError: Unknown backend gpu"), Not(StartsWith("cpu-only-build")));
}

TEST_F(Messages, APyTorchForTheCpuExplainsAProgramsOwnComplaint) {
  for (const std::string cuda : {"", "12.1"}) {
    installed("torch", "2.5.1");
    found(fact::kTorchCuda, 0, cuda.c_str());
    EXPECT_EQ(
        answer("RuntimeError: training needs a GPU").starts_with("cpu-only-build/pytorch likely"),
        cuda.empty());
  }
}

TEST_F(Messages, TwoCopiesOfOneFileAreMixedOnlyIfTheirReleasesDiffer) {
  const auto beside = [&](const char* version) {
    loaded("/wheel/libnccl.so.2", "2.20.5");
    loaded("/usr/lib/libnccl.so.2", version);
    return answer("RuntimeError: NCCL broke");
  };
  EXPECT_THAT(beside(""), Not(StartsWith("library-mixed")));
  EXPECT_THAT(beside("2.27.3"), AllOf(StartsWith("library-mixed"), HasSubstr("2.20.5 and 2.27.3")));
}

TEST_F(Messages, AConvolutionWithNoEngineIsPutDownToASecondCudnn) {
  const char* error = "RuntimeError: GET was unable to find an engine to execute this computation";
  loaded("/wheel/libcudnn.so.9");
  loaded("/usr/lib/libcudnn_cnn_infer.so.8");
  EXPECT_THAT(answer(error), AllOf(HasSubstr("two copies"), Not(HasSubstr("float16"))));
  loaded("/wheel/libcudnn.so.9");
  loaded("/wheel/libcudnn_cnn.so.9");
  EXPECT_THAT(answer(error), Not(HasSubstr("two copies")));
}

TEST_F(Messages, ApexIsToldToBuildItsExtensions) {
  EXPECT_THAT(answer("ModuleNotFoundError: No module named 'amp_C'"), HasSubstr("APEX_CUDA_EXT=1"));
  EXPECT_THAT(answer("ModuleNotFoundError: No module named 'other_cuda'"), Not(HasSubstr("apex")));
}

TEST_F(Messages, PyTorchIsReplacedOnlyIfItsOwnKernelsLackTheGpu) {
  const auto launched_by = [&](const char* file) {
    has_gpu(12, 0);
    trace->fail("cuLaunchKernel", 209, trace->native_stack({"/env/libcudart.so.12", file})).kind =
        format::EventKind::kLaunch;
    return answer("RuntimeError: CUDA error: no kernel image is available for execution");
  };
  EXPECT_THAT(launched_by("/env/site-packages/torch/lib/libtorch_cuda.so"),
              AllOf(HasSubstr("Replace PyTorch"), HasSubstr("CUDA 12.8 or later")));
  EXPECT_THAT(launched_by("/env/site-packages/mish/_C.so"), Not(HasSubstr("eplace PyTorch")));
}

}  // namespace
}  // namespace gpushim
