// Threads that allocate and free at random, by every call, on two devices. They share one list of
// blocks, so a block is seldom freed by the thread or under the context that made it.
#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "tests/e2e/client/gpu.h"
#include "tests/sim/control.h"

using namespace client;

namespace {

constexpr size_t kGranule = 2 * kMib;
constexpr int kNoDevice = -1;

struct Undo {
  // The device whose reset makes it void.
  int dies_with;
  std::function<void()> run;
};

std::array<CUcontext, 2> contexts;
std::array<CUmemoryPool, 2> pools;
std::mutex undos_lock;
std::vector<Undo> undos;

class Worker {
 public:
  explicit Worker(unsigned seed) : random_(seed) {}

  void step() {
    device_ = static_cast<int>(pick(2));
    MUST(cuCtxSetCurrent(contexts[device_]));
    if (pick(9) < 4) return undo_one();
    constexpr std::array kWays = {&Worker::plain,      &Worker::pitched,  &Worker::managed,
                                  &Worker::array,      &Worker::mipmap,   &Worker::in_order,
                                  &Worker::physical,   &Worker::physical, &Worker::pinned,
                                  &Worker::registered, &Worker::mistake};
    (this->*kWays[pick(kWays.size())])();
  }

 private:
  size_t pick(size_t count) { return random_() % count; }
  size_t size() { return 1 + pick(size_t{1} << pick(27)); }

  static bool fits(CUresult result) {
    REQUIRE(result == CUDA_SUCCESS || result == CUDA_ERROR_OUT_OF_MEMORY);
    return result == CUDA_SUCCESS;
  }

  static void later(int dies_with, std::function<void()> undo) {
    const std::lock_guard guard(undos_lock);
    undos.push_back({dies_with, std::move(undo)});
  }

  void undo_one() {
    std::unique_lock guard(undos_lock);
    if (undos.empty()) return;
    std::swap(undos[pick(undos.size())], undos.back());
    const Undo undo = std::move(undos.back());
    undos.pop_back();
    guard.unlock();
    undo.run();
  }

  void free_later(int dies_with, CUdeviceptr address) {
    const bool is_in_order = dies_with == kNoDevice && pick(2) == 0;
    later(dies_with,
          [=] { MUST(is_in_order ? cuMemFreeAsync(address, nullptr) : cuMemFree(address)); });
  }

  void plain() {
    CUdeviceptr address = 0;
    if (fits(cuMemAlloc(&address, size()))) free_later(device_, address);
  }

  void pitched() {
    CUdeviceptr address = 0;
    size_t pitch = 0;
    if (fits(cuMemAllocPitch(&address, &pitch, 1 + pick(5000), 1 + pick(2000), 4))) {
      free_later(device_, address);
    }
  }

  void managed() {
    CUdeviceptr address = 0;
    if (fits(cuMemAllocManaged(&address, size(), CU_MEM_ATTACH_GLOBAL)))
      free_later(device_, address);
  }

  CUDA_ARRAY3D_DESCRIPTOR shape() {
    constexpr std::array kFormats = {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_HALF,
                                     CU_AD_FORMAT_FLOAT};
    constexpr std::array<unsigned, 4> kFlags = {0, 0, CUDA_ARRAY3D_LAYERED, CUDA_ARRAY3D_SPARSE};
    return {1 + pick(300), pick(300), pick(9), kFormats[pick(3)], 1U << pick(3), kFlags[pick(4)]};
  }

  void array() {
    const CUDA_ARRAY3D_DESCRIPTOR solid = shape();
    const CUDA_ARRAY_DESCRIPTOR flat = {solid.Width, solid.Height, solid.Format, solid.NumChannels};
    CUarray made = nullptr;
    if (fits(pick(2) == 0 ? cuArrayCreate(&made, &flat) : cuArray3DCreate(&made, &solid))) {
      later(device_, [=] { MUST(cuArrayDestroy(made)); });
    }
  }

  void mipmap() {
    const CUDA_ARRAY3D_DESCRIPTOR top = shape();
    CUmipmappedArray made = nullptr;
    if (fits(cuMipmappedArrayCreate(&made, &top, pick(12)))) {
      later(device_, [=] { MUST(cuMipmappedArrayDestroy(made)); });
    }
  }

  // The pool is often the other device's.
  void in_order() {
    CUdeviceptr address = 0;
    CUmemoryPool pool = pools[pick(2)];
    if (pick(2) == 0) MUST(cuDeviceGetDefaultMemPool(&pool, static_cast<int>(pick(2))));
    if (fits(pick(2) == 0 ? cuMemAllocAsync(&address, size(), CU_STREAM_PER_THREAD)
                          : cuMemAllocFromPoolAsync(&address, size(), pool, nullptr))) {
      free_later(kNoDevice, address);
    }
  }

  // Pieces that lie side by side are unmapped in one call, before or after they are released.
  void physical() {
    MUST(cuCtxSetCurrent(nullptr));
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {pick(5) == 0 ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE,
                           device_};
    const size_t piece = kGranule * (1 + pick(4));
    const size_t range = 6 * piece;
    CUdeviceptr start = 0;
    MUST(cuMemAddressReserve(&start, range, 0, 0, 0));
    size_t mapped = 0;
    for (size_t left = 1 + pick(3); left != 0; --left) {
      CUmemGenericAllocationHandle handle = 0;
      if (!fits(cuMemCreate(&handle, piece, &properties, 0))) break;
      for (size_t times = pick(3); times != 0; --times, mapped += piece) {
        MUST(cuMemMap(start + mapped, piece, 0, handle, 0));
        if (pick(3) != 0) continue;
        MUST(cuMemRetainAllocationHandle(&handle, reinterpret_cast<void*>(start + mapped + 1)));
        later(kNoDevice, [=] { MUST(cuMemRelease(handle)); });
      }
      later(kNoDevice, [=] { MUST(cuMemRelease(handle)); });
    }
    later(kNoDevice, [=] {
      if (mapped != 0) MUST(cuMemUnmap(start, mapped));
      MUST(cuMemAddressFree(start, range));
    });
  }

  void pinned() {
    void* pointer = nullptr;
    MUST(pick(2) == 0 ? cuMemAllocHost(&pointer, size()) : cuMemHostAlloc(&pointer, size(), 0));
    later(device_, [=] { MUST(cuMemFreeHost(pointer)); });
  }

  void registered() {
    const auto bytes = std::make_shared<std::vector<char>>(1 + pick(10000));
    MUST(cuMemHostRegister(bytes->data(), bytes->size(), 0));
    later(device_, [=] { MUST(cuMemHostUnregister(bytes->data())); });
  }

  // Calls that fail must leave the accounting alone.
  void mistake() {
    CUdeviceptr address = 0;
    REQUIRE(!fits(cuMemAlloc(&address, SIZE_MAX - pick(1000))));
    REQUIRE_RESULT(cuMemAlloc(nullptr, size()), CUDA_ERROR_INVALID_VALUE);
    if (!fits(cuMemAlloc(&address, 2 + size()))) return;
    REQUIRE_RESULT(cuMemFree(address + 1), CUDA_ERROR_INVALID_VALUE);
    REQUIRE_RESULT(cuMemFreeHost(reinterpret_cast<void*>(address)), CUDA_ERROR_INVALID_VALUE);
    free_later(device_, address);
  }

  std::mt19937_64 random_;
  int device_ = 0;
};

void make_pool(int device) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  MUST(cuMemPoolCreate(&pools[device], &properties));
  cuuint64_t kept = 32 * kMib;
  MUST(cuMemPoolSetAttribute(pools[device], CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept));
}

// Device 0 has its primary context, and device 1 one of the program's own.
void replace_context(int device) {
  if (contexts[device] != nullptr) {
    MUST(device == 0 ? cuDevicePrimaryCtxReset(0) : cuCtxDestroy(contexts[1]));
    std::erase_if(undos, [&](const Undo& undo) { return undo.dies_with == device; });
  }
  MUST(device == 0 ? cuDevicePrimaryCtxRetain(contexts.data(), 0)
                   : cuCtxCreate(&contexts[1], nullptr, 0, 1));
}

void show_accounting() {
  const auto show = [](const char* label, uint64_t bytes) {
    tell(label, static_cast<long long>(bytes));
  };
  show("live0", cudasim_device_bytes(0));
  show("live1", cudasim_device_bytes(1));
  show("peak0", cudasim_device_peak_bytes(0));
  show("peak1", cudasim_device_peak_bytes(1));
  show("pinned", cudasim_pinned_bytes());
  show("reserved", cudasim_reserved_bytes());
  wait_for_test();
}

}  // namespace

// SEED THREADS ROUNDS. It shows the simulator's accounting after each round, and once all is freed.
SCENARIO(rounds) {
  std::mt19937 random(number_argument(0));
  MUST(cuInit(0));
  for (const int device : {0, 1}) {
    replace_context(device);
    make_pool(device);
  }
  for (long long round = 0; round < number_argument(2); ++round) {
    std::vector<std::jthread> threads;
    while (std::ssize(threads) < number_argument(1)) {
      threads.emplace_back([worker = Worker(random())]() mutable {
        for (int step = 0; step < 400; ++step) worker.step();
      });
    }
    threads.clear();
    if (round % 3 != 0) replace_context(static_cast<int>(round % 3) - 1);
    show_accounting();
  }
  MUST(cuCtxSetCurrent(contexts[0]));
  for (const Undo& undo : undos) undo.run();
  show_accounting();
}
