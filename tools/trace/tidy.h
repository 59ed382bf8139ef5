// Gives back the disk that finished traces do not need.
#pragma once

#include <string>
#include <vector>

namespace gpushim {

// Compacts those in the folder where traces go. It drops nothing.
void compact_finished_traces();

// Compacts a run that has just ended, and keeps the default folder within its budget.
void tidy_after_run(const std::string& run_folder);

// Sentences on what has been dropped from a folder of runs; none if nothing has.
std::vector<std::string> describe_dropped_runs(const std::string& root);

}  // namespace gpushim
