// Makes `gpushim run` transparent to signals.
//
// The job stays in this process's group, so that it keeps its terminal and its pipeline. A signal
// to the group therefore reaches it by itself, and only one sent to this process alone is passed
// on. Nothing in a signal tells which it is. So a bystander in the group does nothing but report
// the signals that it gets, and those are the group's.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <vector>

namespace gpushim::os {

class SignalRelay {
 public:
  // Blocks every signal, and they stay blocked: one sent to the whole job must not cost the user
  // the report, and nor may SIGPIPE change the status.
  SignalRelay();
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay();

  // In the job, before exec: puts back what this process inherited, and ties the job's life to it.
  void prepare_job() const;

  // Returns the job's status, as from waitpid. `command_size` counts its words' terminators too.
  int wait_for(pid_t job, size_t command_size);

 private:
  void start_bystander(size_t command_size);
  void ask_bystander();
  void relay(pid_t job);
  bool has_ended(pid_t job, int& status);
  void stop_with(pid_t job, int signal);

  pid_t own_pid_;
  sigset_t inherited_mask_{};
  sighandler_t inherited_child_action_;
  int signals_ = -1;
  pid_t bystander_ = -1;
  int bystander_socket_ = -1;
  pid_t waker_ = -1;
  std::vector<int> sent_to_group_;
};

}  // namespace gpushim::os
