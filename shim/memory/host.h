// What memory accounting needs from an operating system. The rules of shim/platform.h apply.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "shim/platform.h"

namespace gpushim::platform {

// Both zero if unknown.
struct HostMemory {
  uint64_t total_bytes;
  uint64_t available_bytes;
};
HostMemory host_memory();

// A function of NVIDIA's management library, which this loads; or null.
void* management_function(const char* name);
// False if the driver's process ids may not be this process's, as in a container.
bool sees_every_process();
// Leaves `name` alone if there is no such process.
void find_process_name(uint32_t pid, std::span<char> name);

struct CodeRange {
  uintptr_t begin;
  uintptr_t end;

  bool holds(uintptr_t address) const { return address >= begin && address < end; }
};
// For each prefix, the largest function whose symbol starts with it, exported or not, in the
// module. The ranges start empty, and stay so if there is none. This reads the module's file.
void find_functions(const Module& module, std::span<const std::string_view> prefixes,
                    std::span<CodeRange> ranges);

}  // namespace gpushim::platform
