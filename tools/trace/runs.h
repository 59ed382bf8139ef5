// Finding traces on disk.
#pragma once

#include <string>
#include <vector>

namespace gpushim {

// Where traces go, as an absolute path. Throws std::runtime_error if no variable says.
std::string trace_root();

// By name. Empty if the folder is missing or cannot be read.
std::vector<std::string> entries_in(const std::string& folder);
std::vector<std::string> traces_in(const std::string& folder);

// The folders in `root` that hold traces, from the oldest to the one where a trace began last.
std::vector<std::string> runs_in(const std::string& root);

// A bare name that is not in the working folder may be a run's, as `gpushim list` shows it.
std::string resolve_run_name(const std::string& path);

// Each path is a file, a run, a run's name, or a folder of runs; none means trace_root(). A folder
// of runs stands for its newest unless `all_runs`. Throws std::runtime_error if a folder has none.
// A bundle stays open, and answers every lookup from then on: see lookups.h.
std::vector<std::string> find_traces(std::vector<std::string> paths, bool all_runs);

}  // namespace gpushim
