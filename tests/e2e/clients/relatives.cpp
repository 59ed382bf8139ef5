// Processes that signal, wait for and die on one another.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "tests/e2e/client/gpu.h"

using namespace client;

namespace {

void work() {
  start();
  launch("step");
}

// Returns once the child has done `first`.
pid_t start_child(void (*first)()) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    first();
    close(ends[1]);
    for (;;) pause();
  }
  close(ends[1]);
  char none = 0;
  REQUIRE(read(ends[0], &none, 1) == 0);
  return child;
}

volatile sig_atomic_t sender = 0;

}  // namespace

SCENARIO(works) { work(); }

SCENARIO(waits) {
  work();
  wait_for_test();
}

SCENARIO(gives_way) {
  struct sigaction action {};
  action.sa_sigaction = [](int, siginfo_t* info, void*) { sender = info->si_pid; };
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  if (number_argument(0) == 0) sigaction(SIGTERM, &action, nullptr);
  work();
  if (number_argument(0) != 0) sigaction(SIGTERM, &action, nullptr);

  struct sigaction shown {};
  sigaction(SIGTERM, nullptr, &shown);
  REQUIRE(shown.sa_sigaction == action.sa_sigaction && (shown.sa_flags & SA_RESETHAND) != 0);
  sigset_t only, none;
  sigemptyset(&none);
  sigemptyset(&only);
  sigaddset(&only, SIGTERM);
  sigprocmask(SIG_BLOCK, &only, nullptr);
  tell("ready", 1);
  REQUIRE(sigsuspend(&none) == -1 && errno == EINTR);
  sigaction(SIGTERM, nullptr, &shown);
  REQUIRE(shown.sa_handler == SIG_DFL);
  tell("sender", sender);
  _exit(3);
}

SCENARIO(unblocks_only_to_wait) {
  work();
  sigset_t only, none;
  sigemptyset(&none);
  sigemptyset(&only);
  sigaddset(&only, SIGTERM);
  sigprocmask(SIG_BLOCK, &only, nullptr);
  raise(SIGTERM);
  sigsuspend(&none);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
SCENARIO(uses_old_functions) {
  work();
  const sighandler_t handler = [](int) {};
  for (const auto set : {sigset, sysv_signal, ssignal}) {
    REQUIRE(set(SIGTERM, handler) == SIG_DFL && set(SIGTERM, SIG_DFL) == handler);
  }
  signal(SIGTERM, handler);
  siginterrupt(SIGTERM, 1);
  const auto check = [] {
    struct sigaction shown {};
    sigaction(SIGTERM, nullptr, &shown);
    REQUIRE((shown.sa_flags & SA_RESTART) == 0);
  };
  check();
  if (fork() == 0) {
    check();
    _exit(0);
  }
  int status = 0;
  REQUIRE(wait(&status) > 0 && status == 0);
}
#pragma GCC diagnostic pop

SCENARIO(kills_while_it_may_not_write) {
  const pid_t child = start_child([] {
    work();
    prctl(PR_SET_NAME, "token=hunter2");
  });
  work();
  const rlimit nothing{};
  REQUIRE(setrlimit(RLIMIT_FSIZE, &nothing) == 0);
  REQUIRE(kill(child, SIGKILL) == 0 && wait(nullptr) == child);
}

SCENARIO(ignores_and_passes_that_on) {
  signal(SIGHUP, SIG_IGN);
  work();
  execlp("sh", "sh", "-c", "kill -HUP $$; exit 7", nullptr);
}

// As Ray's workers do.
SCENARIO(stops_a_worker_that_exits_with_1) {
  const pid_t child = start_child([] {
    signal(SIGTERM, [](int) { _exit(1); });
    for (int step = 0; step < 20; ++step) work();
  });
  work();
  REQUIRE(kill(child, SIGTERM) == 0 && wait(nullptr) == child);
  tell("child", child);
}

SCENARIO(kills_its_group) {
  const pid_t child = start_child([] {
    setpgid(0, 0);
    work();
  });
  REQUIRE(killpg(child, SIGKILL) == 0);
}

SCENARIO(kills_one_that_is_dead) {
  const pid_t child = start_child(work);
  work();
  syscall(SYS_kill, child, SIGKILL);
  siginfo_t info{};
  REQUIRE(syscall(SYS_waitid, P_PID, child, &info, WEXITED | WNOWAIT, nullptr) == 0);
  errno = EDOM;
  REQUIRE(kill(child, SIGKILL) == 0 && wait(nullptr) == child && errno == EDOM);
  tell("child", child);
}

SCENARIO(exits_unseen) {
  const pid_t child = start_child([] {
    work();
    syscall(SYS_exit_group, number_argument(0));
  });
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == number_argument(0));
}

SCENARIO(terminates) {
  work();
  std::thread([] {
    std::exception_ptr kept;
    try {
      throw std::runtime_error("the watchdog gave up");
    } catch (...) {
      kept = std::current_exception();
    }
    std::rethrow_exception(kept);
  }).join();
}
