#include "tools/platform/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "tools/platform/host.h"
#include "tools/platform/linux/preloads.h"

namespace gpushim::os {
namespace {

namespace fs = std::filesystem;

void check(bool succeeded, const char* action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), action);
}

// LD_PRELOAD splits at spaces and colons, expands dollars, and has no quoting. Such a library is
// named through this process's descriptor, which a child that closes its own cannot lose.
std::string preloadable_name(const std::string& library) {
  if (library.find_first_of(" :$") == std::string::npos) return library;
  // The descriptor is the folder's, since the shim finds its unwinder there.
  const fs::path path = library;
  const int folder = open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  check(folder >= 0, "cannot open the shim's folder");
  return fmt::format("/proc/{}/fd/{}/{}", fs::read_symlink("/proc/self").string(), folder,
                     path.filename().string());
}

// Blocks the signals that wait_for takes, and puts back what this process inherited.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    for (const int signal : {SIGCHLD, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGINT, SIGQUIT}) {
      sigaddset(&held_, signal);
    }
    sigprocmask(SIG_BLOCK, &held_, &inherited_mask_);
    // While SIGCHLD is ignored the kernel throws a child's status away.
    inherited_child_action_ = std::signal(SIGCHLD, SIG_DFL);
  }

  void restore() const {
    std::signal(SIGCHLD, inherited_child_action_);
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
  }

  int wait_for(pid_t child) const {
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
      siginfo_t info{};
      const int signal = sigwaitinfo(&held_, &info);
      // The terminal sends these to the child too, and a second Ctrl-C would cut its clean-up
      // short.
      const bool is_from_keyboard =
          (signal == SIGINT || signal == SIGQUIT) && info.si_code == SI_KERNEL;
      if (signal > 0 && signal != SIGCHLD && !is_from_keyboard) kill(child, signal);
    }
    return status;
  }

 private:
  sigset_t held_{};
  sigset_t inherited_mask_{};
  sighandler_t inherited_child_action_;
};

// Not posix_spawn, which runs no script that lacks #! and cannot hand on an ignored SIGCHLD.
pid_t start(const std::vector<std::string>& command, const HeldSignals& signals) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> errors{};
  check(pipe2(errors.data(), O_CLOEXEC) == 0, "cannot make a pipe");
  const pid_t child = fork();
  check(child >= 0, "cannot start a process");
  int error = 0;
  if (child == 0) {
    signals.restore();
    execvp(arguments[0], arguments.data());
    error = errno;
    _exit(write(errors[1], &error, sizeof error) > 0 ? 127 : 126);
  }
  close(errors[1]);
  const bool failed = read(errors[0], &error, sizeof error) > 0;
  close(errors[0]);
  if (!failed) return child;
  waitpid(child, nullptr, 0);
  throw CannotStart(std::strerror(error), error == ENOENT);
}

}  // namespace

std::string shim_library() {
  const fs::path own_folder = fs::path(own_executable()).parent_path();
  // In the build folder, from a wheel, and from `make install`.
  const fs::path prefix = own_folder.parent_path();
  for (const fs::path& folder : {own_folder, prefix / "libexec/gpushim", prefix / "lib"}) {
    const fs::path library = folder / "libgpushim.so";
    if (fs::exists(library)) return library;
  }
  throw std::runtime_error(
      fmt::format("libgpushim.so is not in {}, nor in lib or libexec/gpushim under {}",
                  own_folder.string(), prefix.string()));
}

// The shim goes last, since a sanitizer's runtime refuses to be anything but first.
std::string preloads_with_shim() {
  const std::string library = preloadable_name(shim_library());
  const char* others = std::getenv("LD_PRELOAD");
  return others != nullptr && others[0] != '\0' ? fmt::format("{}:{}", others, library) : library;
}

ChildEnding run_under_shim(const std::vector<std::string>& command) {
  set_variable("LD_PRELOAD", preloads_with_shim());
  // They stay blocked afterwards: a signal sent to the whole job must not cost the user the report.
  const HeldSignals signals;
  const pid_t child = start(command, signals);
  const int status = signals.wait_for(child);
  sigset_t keyboard;
  sigemptyset(&keyboard);
  sigaddset(&keyboard, SIGINT);
  const timespec at_once{};
  sigtimedwait(&keyboard, nullptr, &at_once);
  sigprocmask(SIG_UNBLOCK, &keyboard, nullptr);

  const auto pid = static_cast<uint32_t>(child);
  return WIFSIGNALED(status) ? ChildEnding{pid, format::Ending::kSignalled, WTERMSIG(status)}
                             : ChildEnding{pid, format::Ending::kExited, WEXITSTATUS(status)};
}

std::optional<ChildEnding> witnessed_ending(const format::ProcessRecord& record,
                                            const ChildEnding& child) {
  // Another host or container in the same run can have the same pid.
  const bool is_child = record.pid == child.pid && record.parent_pid == own_pid();
  return is_child ? std::optional(child) : std::nullopt;
}

}  // namespace gpushim::os
