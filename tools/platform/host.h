// The machine and the process that the reader runs in.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace gpushim::os {

struct Instant {
  std::string boot_id;
  // On the clock that the shim uses.
  uint64_t monotonic_ns;
  uint64_t unix_ns;
};

Instant now();
uint32_t own_pid();
std::string own_executable();
// Empty on any other system.
std::string windows_version();
// Readies a terminal for UTF-8 and colour. False if the stream is none, or cannot have colour.
bool prepare_terminal(std::FILE* stream);

std::vector<std::string> variable_names();
void set_variable(const std::string& name, const std::string& value);

}  // namespace gpushim::os
