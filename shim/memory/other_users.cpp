#include "shim/memory/other_users.h"

#include <algorithm>

#include "shim/base/per_process.h"
#include "shim/driver/driver.h"
#include "shim/memory/host.h"

namespace gpushim::memory {
namespace {

constexpr uint64_t kAnswerLifetime = 5'000'000'000;

// NVML's first interface, which every version exports. Its header does not come with cuda.h.
struct NvmlMemory {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};
struct NvmlProcess {
  uint32_t pid;
  // All ones where the driver cannot tell, as under WDDM.
  uint64_t bytes;
};

struct Answer {
  const Device* device;
  format::Time time;
  GpuUsers users;
};

GPUSHIM_PER_PROCESS Lock lock;
GPUSHIM_PER_PROCESS Answer last_answer{};

template <typename... Arguments>
bool call_nvml(const char* name, Arguments... arguments) {
  void* function = platform::management_function(name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

void keep_largest(std::span<NvmlProcess> processes, GpuUsers& users) {
  for (NvmlProcess& process : processes) {
    if (process.bytes == UINT64_MAX) process.bytes = 0;
  }
  std::ranges::sort(processes, std::greater<>(), &NvmlProcess::bytes);
  // In a container the ids may be the host's, and would name the wrong processes.
  const bool are_ids_ours =
      std::ranges::count(processes, platform::process_id(), &NvmlProcess::pid) != 0 ||
      platform::sees_every_process();
  for (size_t index = 0; index < std::min(processes.size(), users.largest.size()); ++index) {
    format::DeviceUser& user = users.largest[index];
    user.pid = processes[index].pid;
    user.bytes = processes[index].bytes;
    if (are_ids_ours) platform::find_process_name(user.pid, user.name);
  }
}

void ask_about_gpu(void* gpu, const Device& device, GpuUsers& users) {
  NvmlMemory memory{};
  // With MIG the address is that of the whole GPU, of which the device is a small part.
  if (!call_nvml("nvmlDeviceGetMemoryInfo", gpu, &memory) ||
      memory.total > device.total_bytes + device.total_bytes / 4) {
    return;
  }
  users.free_bytes = memory.free;
  std::array<NvmlProcess, 64> processes{};
  auto count = static_cast<unsigned>(processes.size());
  if (call_nvml("nvmlDeviceGetComputeRunningProcesses", gpu, &count, processes.data())) {
    keep_largest(std::span(processes).first(std::min<size_t>(count, processes.size())), users);
  }
}

GpuUsers ask_nvml(const Device& device) {
  GpuUsers users{};
  std::array<char, 32> address{};
  const CUresult result =
      GPUSHIM_DRIVER(cuDeviceGetPCIBusId)(address.data(), address.size() - 1, device.ordinal);
  if (result != CUDA_SUCCESS || !call_nvml("nvmlInit_v2")) return users;
  void* gpu = nullptr;
  if (call_nvml("nvmlDeviceGetHandleByPciBusId_v2", address.data(), &gpu)) {
    ask_about_gpu(gpu, device, users);
  }
  // NVML counts its starts, so this leaves the program's own use of it alone.
  call_nvml("nvmlShutdown");
  return users;
}

}  // namespace

GpuUsers find_gpu_users(const Device& device) {
  std::unique_lock guard(lock);
  if (last_answer.device == &device && platform::now() - last_answer.time < kAnswerLifetime) {
    return last_answer.users;
  }
  guard.unlock();
  const GpuUsers users = ask_nvml(device);
  guard.lock();
  last_answer = {&device, platform::now(), users};
  return users;
}

}  // namespace gpushim::memory
