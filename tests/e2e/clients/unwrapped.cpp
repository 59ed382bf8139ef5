// Uses the functions of tests/sim/driver/future.cpp, which no header declares.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>

#include "tests/e2e/client/scenario.h"

namespace {

using Echo = int(double*, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t,
                 double, double, double, double, double, double, double, double, double);

template <typename Function>
Function* look_up(const char* name) {
  MUST(cuInit(0));
  void* address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  REQUIRE(address != nullptr);
  return reinterpret_cast<Function*>(address);
}

}  // namespace

SCENARIO(looks_up_two_and_calls_one) {
  look_up<int()>("cuFutureCount");
  Echo* const echo = look_up<Echo>("cuFutureEcho");
  // More often than there are trampolines.
  for (int count = 0; count < 1000; ++count) REQUIRE(look_up<Echo>("cuFutureEcho") == echo);
  double echoed[17] = {};
  REQUIRE(echo(echoed, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17) == 42);
  for (int index = 0; index < 17; ++index) REQUIRE(echoed[index] == index + 1);
}

SCENARIO(lets_a_child_call) {
  auto* const count = look_up<int()>("cuFutureCount");
  if (fork() == 0) _exit(count());
  int status = 0;
  REQUIRE(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}
