// A real process that a test has started. Whatever goes wrong throws, which ends the test.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace e2e {

using Path = std::filesystem::path;
using Command = std::vector<std::string>;
// A variable set to std::nullopt is left out.
using Environment = std::map<std::string, std::optional<std::string>>;

// "exit 0" or "signal 9".
using Ending = std::string;
Ending exits(int status);
Ending dies_of(int signal);
inline constexpr const char* kAnyEnding = "any";

struct Output {
  // What the client gave to `tell` or `AT` under this label, the last time.
  long long number(const std::string& label) const;

  int pid = 0;
  Ending ending;
  std::string out;
  std::string err;
};

std::string read_file(const Path& path);

// Returns once the condition holds, and false if it does not by the deadline.
bool eventually(const std::function<bool()>& condition,
                std::chrono::seconds deadline = std::chrono::seconds(60));

class Child {
 public:
  // The output goes to LOG.out and LOG.err.
  Child(Command command, const Environment& environment, const Path& directory, Path log,
        Ending expected, std::chrono::seconds deadline);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // Kills what is left of the process group.
  ~Child();

  int pid() const { return pid_; }
  void signal(int number) const;
  void write_input(const std::string& text) const;

  // The two sides of client::wait_for_test. Each wait_for looks past what the last one found.
  Output wait_for(const std::string& text = "ready=1\n");
  void resume() const { write_input("\n"); }

  // So far.
  Output output() const;
  // Closes the input, waits, and checks the ending.
  Output finish();

 private:
  bool has_ended();
  [[noreturn]] void fail(const std::string& problem) const;

  Command command_;
  Path log_;
  Ending expected_;
  std::chrono::seconds deadline_;
  Ending ending_;
  size_t seen_ = 0;
  int input_ = -1;
  int pid_ = 0;
};

}  // namespace e2e
