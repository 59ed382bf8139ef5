#include "tools/cli/output.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "shim/common/run_folder.h"
#include "shim/format/layout.h"
#include "tools/base/cmd.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/platform/file.h"
#include "tools/platform/host.h"
#include "tools/trace/runs.h"

namespace gpushim::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

void complain(std::string_view message) {
  os::prepare_terminal(stderr);
  std::cerr << "gpushim: " + printable(message) + "\n";
}

std::string operands_text(const std::vector<std::string>& paths) {
  std::vector<std::string> words;
  for (const std::string& path : paths) {
    const std::string name(base_name(path));
    std::error_code error;
    // A variable may not be set in the shell that the command is pasted into.
    const bool is_named = common::trace_root_is_default() && !name.empty() && name[0] != '-' &&
                          std::filesystem::equivalent(resolve_run_name(name), path, error);
    words.push_back(
        (os::windows_version().empty() ? shell_word : cmd_word)(is_named ? name : path));
  }
  return joined(words, " ");
}

bool can_draw(std::FILE* stream) {
  return os::prepare_terminal(stream) && variable("TERM") != "dumb";
}
bool wants_colour(std::FILE* stream) { return can_draw(stream) && variable("NO_COLOR").empty(); }

std::string format_of_file(const std::string& path, const std::vector<std::string>& formats,
                           const std::string& otherwise) {
  const std::string name = in_lower_case(path);
  for (const std::string& each : formats) {
    if (name.ends_with('.' + each)) return each;
  }
  return otherwise;
}

void write_output(const std::string& path, const std::function<void(std::ostream&, bool)>& write) {
  // `gpushim report -o *.gpushim` is an easy slip.
  if (path.ends_with(format::kExtension)) {
    throw std::runtime_error(fmt::format("will not write to {}, which is named as a trace", path));
  }
  const bool is_file = !path.empty() && path != "-";
  std::ofstream file;
  if (is_file) {
    os::make_private_file(path);
    file.open(path, std::ios::binary);
  }
  std::ostream& out = is_file ? file : std::cout;
  if (out) write(out, !is_file && wants_colour(stdout));
  // `head` has all that it wants. This is reached only where SIGPIPE is ignored.
  if (!out.flush() && errno != EPIPE) {
    throw std::runtime_error(
        fmt::format("cannot write {}: {}", is_file ? path : "the output", std::strerror(errno)));
  }
}

}  // namespace gpushim::cli
