// Who else is on a GPU, as NVIDIA's management library (NVML) tells it.
#pragma once

#include "shim/memory/devices.h"

namespace gpushim::memory {

struct GpuUsers {
  // This needs no context, so it is known even when none could be made.
  std::optional<uint64_t> free_bytes;
  decltype(format::OutOfMemory::users) largest;
};

// Empty if NVML is not installed. Starting it is slow, so an answer serves for a few seconds.
GpuUsers find_gpu_users(const Device& device);

}  // namespace gpushim::memory
