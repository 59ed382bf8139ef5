// All that the report keeps of one trace. It refers to the run's Symbols but not to the trace,
// which is dropped before the next is read.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/facts/activity.h"
#include "tools/facts/ending.h"
#include "tools/facts/errors.h"
#include "tools/facts/memory.h"
#include "tools/facts/position.h"
#include "tools/facts/rank.h"
#include "tools/facts/window.h"

namespace gpushim {

struct ChangedVariable {
  std::string name;
  std::string value;
  // Nothing if it was unset.
  std::optional<std::string> previous;
};

struct Process {
  // Empty for a child that never used CUDA, and is known only by the status that it left.
  std::string trace_path;
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  std::string host;
  bool ran_on_windows = false;
  std::optional<uint32_t> rank;
  JobFacts job;
  // It shares this rank's variables with the process that holds it, or with its fellow workers.
  std::optional<uint32_t> inherited_rank;
  // It was forked, or started by multiprocessing.
  bool is_worker = false;
  bool is_notebook = false;
  bool ran_under_gpushim = false;
  bool command_succeeded = false;
  // Its arguments were overwritten with a title.
  bool is_renamed = false;
  // What it called itself, if that is not its program's name.
  std::string title;
  // The one on which it made its last context.
  std::optional<int32_t> gpu;
  // For a worker that cannot be started by hand.
  std::vector<std::string> parent_arguments;
  std::string executable;
  std::vector<std::string> arguments;
  std::string directory;
  format::Settings settings{};
  uint32_t driver_version = 0;
  uint32_t newest_cuda_asked = 0;
  std::string driver_path;
  std::map<std::string, std::string> environment;
  std::vector<ChangedVariable> changes;
  // The text of each cell in the trace, by its frames' file. Those with no number share a name.
  std::multimap<std::string, std::string> notebook_cells;

  // When the program began, on the trace's clock and on the calendar.
  format::Time began = 0;
  uint64_t began_unix_ns = 0;
  Ending ending;
  std::vector<SignalEvent> signals;
  std::vector<Caught> caught;
  // How many processes the kernel killed for want of memory, if this may be one of them.
  uint32_t memory_kills = 0;

  Evidence evidence;
  Activity activity;
  Ledger ledger;
  Position position;
  std::vector<Error> errors;
  // False if the trace was full or damaged, so that finding no error proves nothing.
  bool has_every_error = true;
  bool has_dropped_errors = false;
  std::optional<Error> failure;
  // Empty unless it faulted, is running, or ended badly while waiting for the GPU.
  Window window;
  Memory memory;
  // The owners whose pools grew in regions because of the shim.
  std::set<std::string> grown_pools;
  // Sentences.
  std::vector<std::string> warnings;

  // The script, or else the program: "train.py".
  std::string name() const;
  // What tells it from the job's other processes besides its pid: "worker of rank 0, GPU 2".
  std::string description() const;
  bool is_idle() const { return !evidence.first_context && errors.empty(); }
  uint64_t duration_ns() const { return elapsed(began, ending.time); }
  uint64_t unix_ns(format::Time time) const { return began_unix_ns + (time - began); }
  bool has_fault() const { return failure && failure->outcome == Outcome::kFault; }
  // It gave up on a collective, for want of another process.
  bool has_lost_peer() const;
  // Empty if it was unset.
  std::string variable(const std::string& name) const;
  // The lines of the notebook cell that a frame is in; empty if it is in a file.
  std::vector<std::string> cell_lines(const Frame& frame) const;
  // The user's own line in a stack, as "train.py:31 in step"; empty if there is no stack.
  std::string place(const Stack& stack) const;
  // The same after " at ", or nothing.
  std::string at(const Stack& stack) const;
};

// `passed_on` is when it last caught an exception that another process then died of.
Process analyse(const Trace& trace, Symbols& symbols, const os::Instant& now,
                std::optional<format::Time> passed_on = {});

}  // namespace gpushim
