// Puts the processes of a run in order of time, though their hosts' clocks may differ.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/diagnosis/job/report.h"

namespace gpushim {

class Timeline {
 public:
  explicit Timeline(const std::vector<Diagnosis>& processes);

  // A time of the process's, in nanoseconds on the calendar, less any plain error of its clock.
  int64_t when(const Process& process, format::Time time) const;
  // Whether the first came first however the two clocks are set against each other.
  bool is_surely_before(const Process& one, format::Time its_time, const Process& other,
                        format::Time others_time) const;

  // Indices of the processes, for each start of the job in turn. A scheduler's job can have many
  // steps, and torchrun restarts its workers.
  const std::vector<std::vector<size_t>>& starts() const { return starts_; }

  // How far ahead each clock is that is plainly wrong.
  const std::map<std::string, int64_t>& clock_errors() const { return clock_errors_; }

 private:
  void find_clock_errors(const std::vector<Diagnosis>& processes);
  void find_starts(const std::vector<Diagnosis>& processes);

  std::map<std::string, int64_t> clock_errors_;
  std::vector<std::vector<size_t>> starts_;
};

}  // namespace gpushim
