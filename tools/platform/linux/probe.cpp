#include "tools/platform/probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "tools/base/words.h"
#include "tools/platform/linux/preloads.h"

namespace gpushim::os {
namespace {

namespace fs = std::filesystem;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_for(const Probe& probe) {
  std::map<std::string, std::string> variables = probe.variables;
  if (probe.is_under_shim) variables["LD_PRELOAD"] = preloads_with_shim();
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains({*entry, std::strcspn(*entry, "=")})) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

pid_t spawn(const Probe& probe, int output) {
  std::vector<std::string> command = probe.command;
  std::vector<std::string> environment = environment_for(probe);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command[0].c_str(), &actions, nullptr,
                                 pointers_to(command).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw CannotStart(std::strerror(error), error == ENOENT);
  return child;
}

// Returns whether there was any.
bool read_some(int input, int milliseconds, std::string& text) {
  std::array<char, 4096> bytes{};
  pollfd waited = {input, POLLIN, 0};
  const ssize_t size = poll(&waited, 1, milliseconds) > 0 ? read(input, bytes.data(), 4096) : 0;
  if (size <= 0 || text.size() > Probed::kMaxOutput) return false;
  text.append(bytes.data(), size);
  return true;
}

fs::path nearest_that_exists(const std::string& path) {
  std::error_code error;
  fs::path nearest = fs::absolute(path, error);
  while (!fs::exists(nearest, error) && nearest.has_relative_path()) {
    nearest = nearest.parent_path();
  }
  return nearest;
}

}  // namespace

Probed run_probe(const Probe& probe) {
  // A driver that crashes must leave no core behind, and an ignored SIGCHLD would lose the status.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGCHLD, SIG_DFL);
  struct Pipe {
    std::array<int, 2> ends{-1, -1};
    ~Pipe() {
      for (const int end : ends) close(end);
    }
  } pipe;
  if (pipe2(pipe.ends.data(), O_CLOEXEC) != 0) throw CannotStart(std::strerror(errno), false);
  const pid_t child = spawn(probe, pipe.ends[1]);

  Probed probed;
  const auto deadline = std::chrono::steady_clock::now() + probe.deadline;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() >= deadline) {
      kill(child, SIGKILL);
      return probed;
    }
    read_some(pipe.ends[0], 10, probed.output);
  }
  while (read_some(pipe.ends[0], 0, probed.output)) {
  }
  const auto pid = static_cast<uint32_t>(child);
  probed.ending = WIFSIGNALED(status)
                      ? ChildEnding{pid, format::Ending::kSignalled, WTERMSIG(status)}
                      : ChildEnding{pid, format::Ending::kExited, WEXITSTATUS(status)};
  return probed;
}

bool start_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* init = driver != nullptr ? dlsym(driver, "cuInit") : nullptr;
  if (init != nullptr) return reinterpret_cast<int (*)(unsigned)>(init)(0) == 0;
  fmt::print(stderr, "{}\n", dlerror());
  return false;
}

PathVariable library_path_variable() { return {"LD_LIBRARY_PATH", ':'}; }

// Its lines read "libz.so.1 (libc6,x86-64) => /lib/libz.so.1". Those for 32 bits have no comma.
std::vector<std::string> system_libraries() {
  constexpr std::string_view kArrow = ") => ";
  std::vector<std::string> paths;
  try {
    const Probed cache = run_probe({{"/sbin/ldconfig", "-p"}, std::chrono::seconds(10)});
    for (const std::string& line : split(cache.output, '\n')) {
      const size_t arrow = line.find(kArrow);
      if (arrow != std::string::npos && line.find(',') < arrow) {
        paths.push_back(line.substr(arrow + kArrow.size()));
      }
    }
  } catch (const CannotStart&) {
    // Some systems, such as NixOS, have no cache.
  }
  return paths;
}

std::string network_file_system(const std::string& path) {
  constexpr std::pair<uint32_t, const char*> kTypes[] = {
      {0x6969, "NFS"},      {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"},
      {0x00c36400, "Ceph"}, {0xff534d42, "CIFS"},   {0xfe534d42, "SMB"},
  };
  struct statfs disk {};
  if (statfs(nearest_that_exists(path).c_str(), &disk) != 0) return {};
  for (const auto& [type, name] : kTypes) {
    if (static_cast<uint32_t>(disk.f_type) == type) return name;
  }
  return {};
}

}  // namespace gpushim::os
