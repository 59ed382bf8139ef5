// The run that a command line names, for the commands that report on one.
#pragma once

#include "tools/cli/command.h"
#include "tools/diagnosis/job/report.h"

namespace gpushim::cli {

struct ChosenRun {
  std::vector<std::string> traces;
  Invocation invocation;
  // What names the same run in another command, whichever is the newest by then.
  std::string operands;
};

// From the operands, --all, --own, --rank and --pid. Throws std::runtime_error.
ChosenRun choose_run(const Arguments& arguments);

// Shows its progress on a terminal. Throws std::runtime_error if no trace can be read.
Report read_run(const ChosenRun& run);

}  // namespace gpushim::cli
