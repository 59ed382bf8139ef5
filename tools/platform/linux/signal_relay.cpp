#include "tools/platform/linux/signal_relay.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <string>
#include <system_error>
#include <thread>

namespace gpushim::os {
namespace {

using namespace std::chrono_literals;

// systemd, Slurm and pkill signal a job's processes one by one, and `timeout` signals its child and
// then its group. All that comes within this time is judged together.
constexpr auto kGathering = 25ms;
constexpr int kLongestAnswerMs = 2000;
// The bystander's reply to a question, once it has reported every signal that it has.
constexpr int kNoMore = 0;

sigset_t all_signals() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

bool is_readable(int descriptor, int timeout_ms) {
  pollfd entry = {descriptor, POLLIN, 0};
  return poll(&entry, 1, timeout_ms) > 0;
}

void wait_for_either(int one, int other) {
  std::array<pollfd, 2> entries = {{{one, POLLIN, 0}, {other, POLLIN, 0}}};
  poll(entries.data(), entries.size(), -1);
}

std::vector<signalfd_siginfo> take_signals(int descriptor) {
  std::vector<signalfd_siginfo> taken;
  for (signalfd_siginfo info{}; read(descriptor, &info, sizeof info) > 0;) taken.push_back(info);
  return taken;
}

std::string contents_of(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void die_with(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) raise(SIGKILL);
}

void dismiss(pid_t helper) {
  if (helper > 0 && kill(helper, SIGKILL) == 0) waitpid(helper, nullptr, 0);
}

// `pkill gpushim` must miss the bystander as it misses the job, and `pkill -f train.py` hit both.
void look_like_the_job(size_t command_size) {
  prctl(PR_SET_NAME, "signal-watch");
  const size_t size = contents_of("/proc/self/cmdline").size();
  if (size <= command_size) return;
  constexpr std::string_view kTitle = "(signals)";
  std::fill_n(program_invocation_name, size - command_size, ' ');
  kTitle.copy(program_invocation_name, size - command_size - 1);
}

[[noreturn]] void report_signals(int signals, int socket) {
  while (true) {
    wait_for_either(signals, socket);
    int question = 0;
    const ssize_t asked = recv(socket, &question, sizeof question, MSG_DONTWAIT);
    if (asked == 0) _exit(0);
    for (const signalfd_siginfo& info : take_signals(signals)) {
      send(socket, &info.ssi_signo, sizeof info.ssi_signo, 0);
    }
    if (asked > 0) send(socket, &kNoMore, sizeof kNoMore, 0);
  }
}

bool is_stopped(pid_t process) {
  const std::string status = contents_of(fmt::format("/proc/{}/stat", process));
  return status.empty() || status.compare(status.rfind(')'), 3, ") T") == 0;
}

void pass_on(const signalfd_siginfo& info, pid_t target) {
  const auto signal = static_cast<int>(info.ssi_signo);
  if (info.ssi_code == SI_QUEUE) {
    sigqueue(target, signal, {.sival_ptr = reinterpret_cast<void*>(info.ssi_ptr)});
  } else {
    kill(target, signal);
  }
}

}  // namespace

SignalRelay::SignalRelay() : own_pid_(getpid()) {
  const sigset_t all = all_signals();
  sigprocmask(SIG_BLOCK, &all, &inherited_mask_);
  // While SIGCHLD is ignored the kernel throws a child's status away.
  inherited_child_action_ = std::signal(SIGCHLD, SIG_DFL);
  signals_ = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
  if (signals_ < 0) throw std::system_error(errno, std::generic_category(), "cannot take signals");
}

SignalRelay::~SignalRelay() {
  dismiss(bystander_);
  close(bystander_socket_);
  close(signals_);
}

void SignalRelay::prepare_job() const {
  die_with(own_pid_);
  std::signal(SIGCHLD, inherited_child_action_);
  sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

// Without one, as at the limit on processes, every signal is passed on.
void SignalRelay::start_bystander(size_t command_size) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  bystander_ = fork();
  if (bystander_ == 0) {
    die_with(own_pid_);
    look_like_the_job(command_size);
    report_signals(signals_, ends[1]);
  }
  close(ends[1]);
  bystander_socket_ = ends[0];
}

void SignalRelay::ask_bystander() {
  send(bystander_socket_, &kNoMore, sizeof kNoMore, MSG_DONTWAIT);
  while (bystander_socket_ >= 0 && is_readable(bystander_socket_, kLongestAnswerMs)) {
    int signal = kNoMore;
    if (recv(bystander_socket_, &signal, sizeof signal, 0) <= 0) {
      close(bystander_socket_);
      bystander_socket_ = -1;
    }
    if (signal == kNoMore) return;
    sent_to_group_.push_back(signal);
  }
}

void SignalRelay::relay(pid_t job) {
  const std::vector<signalfd_siginfo> received = take_signals(signals_);
  // The kernel signals a group under a lock that this takes too, so it waits for any that is on its
  // way to the bystander.
  setpgid(0, getpgrp());
  ask_bystander();
  const bool job_shares_group = getpgid(job) == getpgrp();
  for (const signalfd_siginfo& info : received) {
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    if ((info.ssi_signo == SIGCHLD && info.ssi_code > 0) || sender == waker_) continue;
    const auto match = std::ranges::find(sent_to_group_, static_cast<int>(info.ssi_signo));
    const bool was_sent_to_group = match != sent_to_group_.end();
    if (was_sent_to_group) sent_to_group_.erase(match);
    if (was_sent_to_group && job_shares_group) continue;
    // The job meant it for its parent, as a server does to say that it is ready.
    const pid_t target = sender == job ? getppid() : job;
    if (target > 0) pass_on(info, target);
  }
  // The rest are either still pending here, or were never sent here at all.
  sigset_t pending;
  sigpending(&pending);
  std::erase_if(sent_to_group_, [&](int signal) { return sigismember(&pending, signal) == 0; });
}

// So that the shell sees the job stop. The waker is for a job that is continued by its own pid.
void SignalRelay::stop_with(pid_t job, int signal) {
  waker_ = fork();
  if (waker_ < 0) return;
  while (waker_ == 0) {
    die_with(own_pid_);
    std::this_thread::sleep_for(kGathering * 4);
    if (!is_stopped(job)) kill(own_pid_, SIGCONT);
  }
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  dismiss(waker_);
}

bool SignalRelay::has_ended(pid_t job, int& status) {
  // As a container's first process, this one also inherits orphans.
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (child == bystander_ && !WIFSTOPPED(status)) bystander_ = -1;
    if (child != job) continue;
    if (!WIFSTOPPED(status)) return true;
    stop_with(job, WSTOPSIG(status));
  }
  return false;
}

int SignalRelay::wait_for(pid_t job, size_t command_size) {
  start_bystander(command_size);
  int status = 0;
  // Relaying takes SIGCHLD too, so the job is looked at after it as well as before.
  while (!has_ended(job, status)) {
    wait_for_either(signals_, bystander_socket_);
    if (has_ended(job, status)) break;
    std::this_thread::sleep_for(kGathering);
    relay(job);
  }
  return status;
}

}  // namespace gpushim::os
