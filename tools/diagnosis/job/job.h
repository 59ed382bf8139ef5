// The processes of a run as one tree, on one clock although their hosts' may differ.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/diagnosis/symptom.h"

namespace gpushim {

struct Member {
  const Process& process;
  // Null if it left no trace.
  const Process* parent;
  // The other process whose signal led to its end, likewise.
  const Process* sender;
  Symptom symptom;
  // It started a rank.
  bool is_launcher = false;

  bool is_rank() const { return process.rank.has_value(); }
};

class Job {
 public:
  // Completes the facts, which must not change afterwards. It puts them in order, and takes the
  // rank from a launcher, which under srun or Kubernetes has one in that outer job, and from a
  // worker, which has only inherited it.
  explicit Job(std::vector<Process>& processes);

  // In the same order: by rank, and then as they began.
  const std::vector<Member>& members() const { return members_; }
  // The process that had this pid on the other's host when the other began, or null.
  const Process* find(uint32_t pid, const Process& other) const;
  // Indices of the members, for each start of the job in turn. A scheduler's job can have many
  // steps, and torchrun restarts its workers.
  const std::vector<std::vector<size_t>>& starts() const { return starts_; }

  // A time of the process's, in nanoseconds on the calendar, less any plain error of its clock.
  int64_t when(const Process& process, format::Time time) const;
  // Whether the first came first however the two clocks are set against each other.
  bool is_surely_before(const Process& one, format::Time its_time, const Process& other,
                        format::Time others_time) const;
  // How far ahead each clock is that is plainly wrong.
  const std::map<std::string, int64_t>& clock_errors() const { return clock_errors_; }

 private:
  void sort_and_index(std::vector<Process>& processes);
  void leave_each_rank_one_holder(std::vector<Process>& processes);
  void find_starts();
  void find_clock_errors();

  // Several, since a process that calls exec has a trace for each program, and pids are reused.
  std::map<std::pair<std::string_view, uint32_t>, std::vector<const Process*>> by_pid_;
  std::vector<Member> members_;
  std::vector<std::vector<size_t>> starts_;
  std::map<std::string, int64_t> clock_errors_;
};

}  // namespace gpushim
