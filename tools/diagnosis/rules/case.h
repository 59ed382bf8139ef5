// What a rule is given, and the phrases that several rules share.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/diagnosis/rules/verdict.h"
#include "tools/facts/process.h"

namespace gpushim {

// How the user starts the job again from where they are now.
struct Invocation {
  // Empty if it is not known; each process's own arguments then stand in.
  std::vector<std::string> command;
  std::string working_directory;
  // The traces are those of one rank, and the rest of its job is reported elsewhere.
  bool is_one_rank = false;
};

struct Case {
  const Trace& trace;
  const Process& process;
  const Invocation& invocation;

  // The failure, if it can be what ended the process: not one that the program carried on from,
  // nor one that something outside followed with a kill. A fault always counts.
  const Error* fatal_error() const;
  // The same, but where that is a library's failure to create a handle, the driver's last error
  // inside it.
  const Error* fatal_driver_error() const;
  // False if the trace was full or damaged, so that finding no error proves nothing.
  bool has_every_error() const;
  // The job's command line for a shell, after `prefix` such as "gpushim run --blame markers --".
  std::string rerun(std::string_view prefix) const;
};

// "GPU 3", or "the GPU".
std::string gpu_text(std::optional<int32_t> device);

// The error's call, code and time, and cuda.h's description.
std::vector<std::string> error_evidence(const Process& process, const Error& error);

// The rerun that narrows a fault's suspects, or examines the one that is left.
std::vector<Advice> suspect_advice(const Case& facts);

}  // namespace gpushim
