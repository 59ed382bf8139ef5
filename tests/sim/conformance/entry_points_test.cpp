// Looking calls up, and errors in words. NVIDIA's driver does these with no GPU.
#include <dlfcn.h>
#include <string>

#include "tests/sim/fixture.h"

namespace sim_test {
namespace {

constexpr cuuint64_t kLegacy = CU_GET_PROC_ADDRESS_LEGACY_STREAM;
constexpr cuuint64_t kPerThread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;

TEST(Resolver, ChoosesAnExportedSymbolByVersionAndFlags) {
  const struct {
    const char* name;
    int version;
    cuuint64_t flags;
    const char* symbol;
  } cases[] = {
      {"cuMemAlloc", 3010, 0, "cuMemAlloc"},
      {"cuMemAlloc", 3020, 0, "cuMemAlloc_v2"},
      {"cuMemAlloc", 12000, kPerThread, "cuMemAlloc_v2"},
      {"cuCtxCreate", 11030, 0, "cuCtxCreate_v2"},
      {"cuCtxCreate", 11040, 0, "cuCtxCreate_v3"},
      {"cuCtxSynchronize", 12000, 0, "cuCtxSynchronize"},
      {"cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"},
      {"cuLaunchKernel", 12000, 0, "cuLaunchKernel"},
      {"cuLaunchKernel", 12000, kLegacy, "cuLaunchKernel"},
      {"cuLaunchKernel", 12000, kPerThread, "cuLaunchKernel_ptsz"},
      {"cuMemcpyDtoH", 12000, kPerThread, "cuMemcpyDtoH_v2_ptds"},
      {"cuStreamWriteValue32", 11060, 0, "cuStreamWriteValue32"},
      {"cuStreamWriteValue32", 11070, kPerThread, "cuStreamWriteValue32_v2_ptsz"},
      {"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
      {"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
  };
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  for (const auto& each : cases) {
    if (each.version > driver_version()) continue;
    void* function = nullptr;
    MUST(cuGetProcAddress(each.name, &function, each.version, each.flags, nullptr));
    EXPECT_NE(function, nullptr) << each.symbol;
    EXPECT_EQ(function, dlsym(driver, each.symbol)) << each.symbol;
  }
}

TEST(Resolver, SucceedsWithNullAndSaysWhy) {
  const auto reason = [](const char* name, int version) {
    void* function = &function;
    CUdriverProcAddressQueryResult status{};
    MUST(cuGetProcAddress(name, &function, version, 0, &status));
    EXPECT_EQ(function, nullptr);
    return status;
  };
  EXPECT_EQ(reason("cuNothing", 12000), CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  EXPECT_EQ(reason("cuMemAlloc_v2", 12000), CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  EXPECT_EQ(reason("cuFuncGetName", 12000), CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
}

TEST(Resolver, RefusesAVersionNewerThanTheDriver) {
  if (driver_version() < 13000) GTEST_SKIP() << "skipped: drivers before CUDA 13 accept it";
  void* function = nullptr;
  EXPECT_EQ(cuGetProcAddress("cuInit", &function, driver_version() + 10, 0, nullptr),
            CUDA_ERROR_INVALID_VALUE);
}

TEST(Errors, HaveNamesAndTexts) {
  const char* text = nullptr;
  MUST(cuGetErrorName(CUDA_ERROR_ILLEGAL_ADDRESS, &text));
  EXPECT_STREQ(text, "CUDA_ERROR_ILLEGAL_ADDRESS");
  MUST(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
  EXPECT_STRNE(text, "");
  EXPECT_EQ(cuGetErrorName(static_cast<CUresult>(998), &text), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(text, nullptr);
}

TEST(Errors, CallsBeforeInitialisationAreRefused) {
  in_new_process({}, [] {
    int count = 0;
    EXPECT_EQ(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_GE(driver_version(), 10000);
  });
}

class Log : public testing::Test {
  void SetUp() override {
    if (driver_version() < 12090) GTEST_SKIP() << "skipped: the log needs CUDA 12.9";
  }
};

TEST_F(Log, HoldsEachErrorAndItsIteratorAdvances) {
  CUlogIterator iterator = 0;
  MUST(cuLogsCurrent(&iterator, 0));
  ASSERT_EQ(cuInit(1), CUDA_ERROR_INVALID_VALUE);
  char text[25600];
  size_t size = sizeof text;
  MUST(cuLogsDumpToMemory(&iterator, text, &size, 0));
  EXPECT_NE(std::string(text).find("cuInit"), std::string::npos) << text;
  EXPECT_EQ(size, std::string(text).size());
  size = sizeof text;
  MUST(cuLogsDumpToMemory(&iterator, text, &size, 0));
  EXPECT_EQ(size, 0);
}

TEST_F(Log, CallsBackUntilUnregistered) {
  std::string heard;
  const auto listen = [](void* data, CUlogLevel, char* message, size_t length) {
    static_cast<std::string*>(data)->append(message, length);
  };
  CUlogsCallbackHandle handle = nullptr;
  MUST(cuLogsRegisterCallback(listen, &heard, &handle));
  cuInit(1);
  MUST(cuLogsUnregisterCallback(handle));
  EXPECT_NE(std::exchange(heard, "").find("cuInit"), std::string::npos);
  cuInit(1);
  EXPECT_EQ(heard, "");
}

}  // namespace
}  // namespace sim_test
