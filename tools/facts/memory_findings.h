// What a process's memory shows, in words that the verdicts, the warnings and the report share.
#pragma once

#include "tools/facts/process.h"

namespace gpushim {

// "PyTorch 52.4 GiB, NCCL 6.1 GiB, others 2.7 GiB". Empty if nothing was held.
std::string owners_text(const DeviceMemory& device, Moment moment, size_t most = 3);

// A sentence, if what the process held rose all through the run; or else nothing.
std::string rise_text(const DeviceMemory& device);

// Whether the owner has a pool on the device that grew because of the shim.
bool was_made_to_grow(const Process& process, const DeviceMemory& device, const std::string& owner);

// Why the shim itself gave the error; kNone if the driver did.
format::Refusal refusal_of(const Error& error);

// Pools that took the card although growth was on.
void add_memory_warnings(const Process& process, std::vector<std::string>& warnings);

}  // namespace gpushim
