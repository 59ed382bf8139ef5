// What a process's memory shows, in words that the verdicts, the warnings and the report share.
#pragma once

#include "tools/facts/process.h"

namespace gpushim {

// "PyTorch 52.4 GiB, NCCL 6.1 GiB, others 2.7 GiB". Empty if nothing was held.
std::string owners_text(const DeviceMemory& device, Moment moment, size_t most = 3);

// "TF_FORCE_GPU_ALLOW_GROWTH=true": how TensorFlow or XLA is told to grow its pool without gpushim.
std::string growth_setting(const std::string& owner);

// A sentence, if what the process held rose all through the run; or else nothing.
std::string rise_text(const DeviceMemory& device);

// TensorFlow and XLA, if the shim made their pools grow. Needs the process's memory and changes.
std::set<std::string> find_grown_pools(const Trace& trace, const Process& process);

// Pools that took the GPU although growth was on, and jobs that fitted only because one grew.
void add_memory_warnings(const Process& process, std::vector<std::string>& warnings);

}  // namespace gpushim
