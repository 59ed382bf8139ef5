// The copies of NVIDIA's libraries that a Python could load. None of them is opened.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "shim/common/cuda_libraries.h"

namespace gpushim::doctor {

struct Python {
  std::string executable;
  std::string version;
  std::string prefix;
  std::vector<std::string> module_path;
};

// Throws os::CannotStart, or std::runtime_error if it is no working Python.
Python ask_python(const std::string& command, std::chrono::seconds deadline);

enum class Origin { kLibraryPath, kPython, kSystem };

// The files of one library and major version in one folder.
struct Copy {
  const common::LibraryFamily* family;
  std::string major;
  Origin origin;
  // With links followed.
  std::string folder;
  // Each once, and as much as is known. More than one means that its parts disagree.
  std::vector<std::string> versions{};
  // The wheels that installed these files, as pip names them.
  std::vector<std::string> wheels{};
  std::vector<std::string> broken_links{};
};

// In the order of Origin. `python` may be null.
std::vector<Copy> find_copies(const Python* python);

}  // namespace gpushim::doctor
