// A whole run: every process with its own verdict, and the one that explains the rest.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tools/diagnosis/verdict.h"
#include "tools/facts/process.h"

namespace gpushim {

// The one process that the user asked about.
struct Pick {
  bool is_rank = false;
  uint32_t number = 0;
  // Empty for any.
  std::string host{};

  bool matches(const Process& process) const {
    return (is_rank ? process.rank == number : process.pid == number) &&
           (host.empty() || host == process.host);
  }
};

// What the user asked for, and how they start the job again from where they are now.
struct Invocation {
  // Empty if it is not known; each process's own arguments then stand in.
  std::vector<std::string> command;
  std::string working_directory;
  // The traces are those of one rank, and the rest of its job is reported elsewhere.
  bool is_one_rank = false;
  // Those that the user made, of any of the processes.
  std::vector<CoreDump> dumps{};
  std::optional<Pick> pick{};
};

// A process's part in the run's failure.
enum class Role {
  // It failed first, or is the rank that differs in a hang.
  kFirst,
  kSame,
  kFailed,
  // It is still running, and cannot go on without the first.
  kWaiting,
  // The job ended it, or it gave up on a process that had failed.
  kFollowed,
  kHealthy,
  // It belongs to an earlier or a later start of the ranks.
  kOtherStart,
};

constexpr const char* role_name(Role role) {
  constexpr std::array kNames = {"first",    "same",    "failed",     "waiting",
                                 "followed", "healthy", "other-start"};
  return kNames[static_cast<size_t>(role)];
}

struct Diagnosis {
  Process process;
  Verdict verdict;
  Role role = Role::kHealthy;
  // An index of the report's processes.
  std::optional<size_t> parent;
  // On the job's one clock, since its first process began.
  uint64_t began_ns = 0;
};

// Processes with one role, to which the same thing happened.
struct Group {
  Role role{};
  // "ranks 0-2, 5 and 9 more", and the same in full.
  std::string names;
  std::string all_names;
  // "aborted: kernel-fault, CUDA_ERROR_ILLEGAL_ADDRESS (700) at train.py:31 in step".
  std::string fate;
  // Indices of the report's processes.
  std::vector<size_t> members;
};

// One line of the story.
struct Happening {
  // Since the first process of that start began.
  uint64_t elapsed_ns = 0;
  // "ranks 0-2" and "were killed by SIGTERM from pid 40".
  std::string who;
  std::string deed;
  // Indices of the report's processes.
  std::vector<size_t> members;
};

// Processes wait for each other, or did.
struct Stall {
  // If not, the subject is only the first of those that wait.
  bool has_odd_rank = false;
  // The key of the communicator and the number of the collective, if it is one that holds them up.
  uint64_t communicator = 0;
  uint64_t number = 0;
};

struct Report {
  std::unique_ptr<Symbols> symbols = std::make_unique<Symbols>();
  // By rank, then in the order that they began.
  std::vector<Diagnosis> processes;
  // The process that failed first; in a healthy run, the busiest.
  size_t subject_index = 0;
  Verdict verdict;
  // The user picked the subject, and the verdict is about that process.
  bool is_picked = false;
  // As the traces recorded them. There are several if runs were merged.
  std::set<std::string> run_names;
  // In the order of their roles.
  std::vector<Group> groups;
  std::vector<Happening> story;
  std::optional<Stall> stall;
  // Those of the job that left no trace here.
  std::vector<uint32_t> missing_ranks;
  // Sentences that name the file and the reason.
  std::vector<std::string> unreadable;
  // Those, and the processes' warnings with repeats folded.
  std::vector<std::string> warnings;

  const Process& subject() const { return processes[subject_index].process; }
};

// The reason given when a trace makes the reader itself fail. The fuzzer treats it as a fault.
inline constexpr const char* kUnforeseenDamage =
    "it is damaged in a way that gpushim did not foresee";

// Fills in the report from facts that were found with its symbols. There must be some.
void complete_report(Report& report, std::vector<Process> processes, const Invocation& invocation);

// Holds one trace in memory at a time. If none can be read, only `unreadable` is filled in. Throws
// std::runtime_error if the pick names no process, or several.
Report build_report(const std::vector<std::string>& traces, const Invocation& invocation = {},
                    const std::function<void(size_t)>& before_trace = {});

}  // namespace gpushim
