// What `gpushim doctor` needs of the operating system.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/platform/child.h"

namespace gpushim::os {

struct Probed {
  static constexpr size_t kMaxOutput = 4 << 20;

  // Nothing if it ran out of time. It was then told to die, which a stuck driver may prevent.
  std::optional<ChildEnding> ending;
  // Standard output and error together.
  std::string output;
};

struct Probe {
  std::vector<std::string> command;
  std::chrono::seconds deadline;
  // On top of this process's own.
  std::map<std::string, std::string> variables{};
  bool is_under_shim = false;
};

// With no input. Throws CannotStart.
Probed run_probe(const Probe& probe);

// Loads the driver into this process as a CUDA program would, and says whether cuInit succeeded.
bool start_driver();

struct PathVariable {
  const char* name;
  char separator;
};

// The variable that lists folders for the loader, such as LD_LIBRARY_PATH.
PathVariable library_path_variable();
// The files that the loader finds with no such variable.
std::vector<std::string> system_libraries();

// "NFS" or the like, if the path is on a networked file system.
std::string network_file_system(const std::string& path);

}  // namespace gpushim::os
