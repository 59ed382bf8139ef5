#include "tools/platform/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "shim/common/cuda_libraries.h"
#include "tools/base/words.h"
#include "tools/platform/host.h"
#include "tools/platform/linux/preloads.h"
#include "tools/platform/linux/signal_relay.h"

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

// Whoever waits for the job to close a pipe must not also wait for this process. Its own
// descriptors are those that close on exec.
void close_inherited_descriptors() {
  std::vector<int> inherited;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", error)) {
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor != STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0) {
      inherited.push_back(descriptor);
    }
  }
  for (const int descriptor : inherited) close(descriptor);
}

// Not posix_spawn, which runs no script that lacks #! and cannot hand on an ignored SIGCHLD.
pid_t start(const std::vector<std::string>& command, const SignalRelay& signals) {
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
    signals.prepare_job();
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

// The shim goes as late as it can, since a sanitizer's runtime refuses to be anything but first.
// Behind one of NVIDIA's libraries, it would miss every call that is linked to that library.
std::string preloads_with_shim() {
  const char* inherited = std::getenv("LD_PRELOAD");
  std::string others = inherited != nullptr ? inherited : "";
  std::ranges::replace(others, ' ', ':');
  std::vector<std::string> libraries = split(others, ':');
  std::erase(libraries, "");
  libraries.insert(std::ranges::find_if(libraries, common::library_family),
                   preloadable_name(shim_library()));
  return joined(libraries, ":");
}

ChildEnding run_under_shim(const std::vector<std::string>& command) {
  set_variable("LD_PRELOAD", preloads_with_shim());
  SignalRelay signals;
  const pid_t child = start(command, signals);
  close_inherited_descriptors();
  size_t command_size = 0;
  for (const std::string& word : command) command_size += word.size() + 1;
  const int status = signals.wait_for(child, command_size);

  // A new Ctrl-C may cut the report short.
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

int end_as(const ChildEnding& child) {
  if (child.kind != format::Ending::kSignalled) return child.code;
  // A core file of this process would replace the job's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(child.code, SIG_DFL);
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, child.code);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  kill(getpid(), child.code);
  // A container's first process cannot kill itself.
  constexpr int kSignalBase = 128;
  return kSignalBase + child.code;
}

std::optional<ChildEnding> known_ending(const format::ProcessRecord& record,
                                        const ChildEnding& child) {
  // Another host or container in the same run can have the same pid.
  const bool is_child = record.pid == child.pid && record.parent_pid == own_pid();
  return is_child ? std::optional(child) : std::nullopt;
}

}  // namespace gpushim::os
