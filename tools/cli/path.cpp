#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/platform/child.h"

namespace gpushim::cli {
namespace {

int print_path(const Arguments& /*arguments*/) {
  const std::string library = os::shim_library();
  write_output({}, [&](std::ostream& out, bool /*colour*/) { out << library << '\n'; });
  if (library.ends_with(".so") && library.find_first_of(" :$") != std::string::npos) {
    complain("LD_PRELOAD cannot take a path with a space, colon or dollar; `gpushim run` can");
  }
  return 0;
}

}  // namespace

Command path_command() {
  return {
      .name = "path",
      .summary = "Print where the library to preload is, for LD_PRELOAD",
      .examples = "  LD_PRELOAD=$(gpushim path) python train.py",
      .options = {},
      .operands = {},
      .run = print_path,
  };
}

}  // namespace gpushim::cli
