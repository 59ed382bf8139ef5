// What the conformance and scripting tests share.
#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <initializer_list>
#include <utility>

#include "tests/sim/kernels.h"

// Ends the test, from a helper too, unless the call succeeds.
#define MUST(call) sim_test::must(call, #call, __FILE__, __LINE__)

namespace sim_test {

inline constexpr size_t kMib = size_t{1} << 20;
inline constexpr size_t kGib = size_t{1} << 30;

void must(CUresult result, const char* call, const char* file, int line);

bool on_simulator();
int driver_version();

// False only for a real driver with no GPU.
bool has_gpu();

// Runs `body` in a new process with these variables set. The test must not have used the driver.
using Environment = std::initializer_list<std::pair<const char*, const char*>>;
void in_new_process(Environment environment, const std::function<void()>& body);

void on_other_thread(const std::function<void()>& body);

// Asks until the answer is no longer "not ready".
CUresult poll(const std::function<CUresult()>& query);

CUmemAllocationProp memory_on(CUdevice device);
CUDA_KERNEL_NODE_PARAMS kernel_node(CUfunction function);
CUresult launch(CUfunction function, CUstream stream);

// A new current context with the test kernels loaded. Everything made through it goes with it.
class Gpu {
 public:
  explicit Gpu(CUdevice device = 0);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  CUfunction function(const char* name) const;
  // Keeps a GPU's stream busy for long enough that unordered work would overtake it.
  void delay(CUstream stream) const;

  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction no_op = nullptr;
};

CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUevent new_event(unsigned flags = CU_EVENT_DEFAULT);
CUdeviceptr allocate(size_t size);
unsigned read_word(CUdeviceptr address);
CUgraphExec instantiate(CUgraph graph);
CUgraph capture(CUstream stream, const std::function<void()>& body);

// A word of pinned memory, at first zero, that streams write and the host reads.
class Flag {
 public:
  Flag();
  void set(CUstream stream, unsigned value = 1) const;
  void copy_from(const Flag& source, CUstream stream) const;
  unsigned value() const { return *static_cast<volatile unsigned*>(host); }

  void* host = nullptr;
  CUdeviceptr address = 0;

 private:
  CUdeviceptr scratch_;
};

// Holds a stream shut with a host function.
class Gate {
 public:
  explicit Gate(CUstream stream);
  ~Gate();
  void open() { open_ = true; }

 private:
  std::atomic<bool> open_ = false;
  CUstream stream_;
};

class GpuTest : public testing::Test {
 protected:
  void SetUp() override;
  std::unique_ptr<Gpu> gpu;
  CUstream stream = nullptr;  // Non-blocking.
};

}  // namespace sim_test
