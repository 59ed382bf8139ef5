// Programs that are linked to the driver.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/e2e/client/gpu.h"

using namespace client;

namespace {

void wait_for_success(pid_t child) {
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void use_gpu(const char* kernel_name) {
  start();
  launch(kernel_name);
}

}  // namespace

SCENARIO(links) {
  use_gpu("guilty");
  meet_fault();
}

SCENARIO(launches_every_way) {
  start();
  MUST(cuLaunchKernel(kernel("plain"), 2, 3, 4, 5, 6, 7, 8, nullptr, nullptr, nullptr));
  const CUlaunchConfig config = {9, 1, 1, 32, 1, 1, 0, nullptr, nullptr, 0};
  MUST(cuLaunchKernelEx(&config, kernel("_Z8extendedIfEvPT_"), nullptr, nullptr));
  MUST(cuLaunchCooperativeKernel(kernel("cooperative"), 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr));

  CUlibrary library = nullptr;
  CUkernel portable = nullptr;
  CUfunction bound = nullptr;
  MUST(cuLibraryLoadData(&library, "any image", nullptr, nullptr, 0, nullptr, nullptr, 0));
  MUST(cuLibraryGetKernel(&portable, library, "of_library"));
  MUST(cuKernelGetFunction(&bound, portable));
  launch(reinterpret_cast<CUfunction>(portable));
  launch(bound);
  MUST(cuMemsetD32Async(allocate(kMib), 0, 100, nullptr));
  launch("guilty");
  meet_fault();
}

SCENARIO(reuses_a_handle) {
  start();
  CUfunction first = nullptr;
  for (const char* name : {"unloaded", "guilty"}) {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    MUST(cuModuleLoadData(&module, "any image"));
    MUST(cuModuleGetFunction(&function, module, name));
    launch(function);
    if (first != nullptr) {
      REQUIRE(function == first);
      break;
    }
    first = function;
    MUST(cuCtxSynchronize());
    MUST(cuModuleUnload(module));
  }
  meet_fault();
}

// A library outlives a context, but the functions that it had there do not.
SCENARIO(reuses_a_handle_after_a_reset) {
  CUlibrary library = nullptr;
  CUkernel portable = nullptr;
  CUmodule module = nullptr;
  CUfunction first = nullptr;
  CUfunction second = nullptr;
  start();
  MUST(cuLibraryLoadData(&library, "any image", nullptr, nullptr, 0, nullptr, nullptr, 0));
  MUST(cuLibraryGetKernel(&portable, library, "of_library"));
  MUST(cuLibraryGetModule(&module, library));
  MUST(number_argument(0) == 0 ? cuKernelGetFunction(&first, portable)
                               : cuModuleGetFunction(&first, module, "of_library"));
  launch(first);
  MUST(cuDevicePrimaryCtxReset(0));

  start();
  MUST(cuModuleLoadData(&module, ".entry guilty()"));
  MUST(cuModuleEnumerateFunctions(&second, 1, module));
  REQUIRE(second == first);
  launch(second);
  meet_fault();
}

SCENARIO(enumerates_kernels) {
  CUmodule module = nullptr;
  CUlibrary library = nullptr;
  CUfunction functions[3] = {};
  CUkernel kernels[3] = {};
  start();
  MUST(cuModuleLoadData(&module, ".entry of_module() .entry never_launched()"));
  MUST(cuModuleEnumerateFunctions(functions, 3, module));
  launch(functions[0]);
  MUST(cuLibraryLoadData(&library, ".entry of_library() .entry guilty()", nullptr, nullptr, 0,
                         nullptr, nullptr, 0));
  MUST(cuLibraryEnumerateKernels(kernels, 3, library));
  launch(reinterpret_cast<CUfunction>(kernels[0]));
  MUST(cuKernelGetFunction(&functions[0], kernels[1]));
  launch(functions[0]);
  meet_fault();
}

SCENARIO(fails_among_other_errors) {
  CUcontext none = nullptr;
  cuCtxPopCurrent(&none);
  start();
  CUmemorytype type{};
  REQUIRE(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 8) != CUDA_SUCCESS);
  CUfunction guilty = kernel("guilty");
  launch(guilty);
  AT("first");
  const CUresult fault = cuStreamSynchronize(nullptr);
  for (int echo = 0; echo < 20'000; ++echo) {
    REQUIRE_RESULT(cuLaunchKernel(guilty, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr), fault);
    REQUIRE_RESULT(cuStreamSynchronize(nullptr), fault);
  }
}

SCENARIO(recovers) {
  start();
  launch("slow");
  launch("slow");
  REQUIRE_RESULT(cuStreamQuery(nullptr), CUDA_ERROR_NOT_READY);
  CUdeviceptr address = 0;
  REQUIRE_RESULT(cuMemAlloc(&address, 100 * kGib), CUDA_ERROR_OUT_OF_MEMORY);
  allocate(kMib);
  launch("with_less");
  std::exit(1);
}

SCENARIO(counts_on_many_threads) {
  CUcontext context = start();
  const auto work = [=] {
    for (int call = 0; call < 10'000; ++call) MUST(cuCtxSetCurrent(context));
  };
  std::thread threads[8];
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
}

SCENARIO(is_killed_after_ten_million) {
  start();
  CUfunction busy = kernel("busy");
  for (int count = 1; count < 10'000'000; ++count) {
    cuLaunchKernel(busy, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
    if (count % 100 == 0) cuCtxSynchronize();
  }
  launch("the_last");
  raise(SIGKILL);
}

SCENARIO(segfaults) {
  use_gpu("last_kernel");
  int* volatile nowhere = nullptr;
  AT("crash"), *nowhere = 1;
}

SCENARIO(exits_at_once) {
  use_gpu("last_kernel");
  _exit(7);
}

SCENARIO(leaf) { use_gpu(argument(0)); }

// The argument is the client's own path.
SCENARIO(has_descendants) {
  int version = 0;
  MUST(cuDriverGetVersion(&version));
  const pid_t forked = fork();
  if (forked == 0) {
    use_gpu("forked");
    std::exit(0);
  }
  wait_for_success(forked);

  const pid_t idle = fork();
  if (idle == 0) _exit(0);
  wait_for_success(idle);

  const char* words[] = {argument(0), "leaf", "spawned", nullptr};
  pid_t spawned = 0;
  MUST(posix_spawn(&spawned, words[0], nullptr, nullptr, const_cast<char**>(words), environ));
  wait_for_success(spawned);

  use_gpu("parent");
  REQUIRE(execl("/no/such/program", "none", nullptr) == -1);
  execl(argument(0), argument(0), "leaf", "replacement", nullptr);
}
