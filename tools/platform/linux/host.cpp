#include "tools/platform/host.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace gpushim::os {
namespace {

template <typename Clock>
uint64_t read_clock() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

}  // namespace

Instant now() {
  static const std::string boot_id = [] {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id;
  }();
  return {boot_id, read_clock<std::chrono::steady_clock>(),
          read_clock<std::chrono::system_clock>()};
}

uint32_t own_pid() { return getpid(); }

std::string own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string windows_version() { return {}; }

bool prepare_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

std::vector<std::string> variable_names() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    names.emplace_back(*entry, std::strcspn(*entry, "="));
  }
  return names;
}

void set_variable(const std::string& name, const std::string& value) {
  setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace gpushim::os
