// Another run of the job, with something changed. It becomes text only once the job is known.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace gpushim {

struct Variable {
  enum class Change { kSet, kUnset, kPrependFolder, kNewFolder };

  std::string name;
  std::string value{};
  Change change = Change::kSet;
};

struct Rerun {
  // By the variable's name, such as GPUSHIM_BLAME. With nothing else to change, or with any of
  // these, the job goes under `gpushim run`.
  std::map<std::string, std::string> settings{};
  std::vector<Variable> environment{};
  // A program to run the job under, with its arguments.
  std::vector<std::string> tool{};
};

// How the job was started.
struct JobCommand {
  // Empty if they are not known.
  std::vector<std::string> words;
  // Empty if the user is there already.
  std::string directory{};
  std::map<std::string, std::string> environment{};
  bool is_for_windows = false;
};

// A line for a POSIX shell, or for cmd.exe. Without the job's words it sets the variables for
// whatever is started next; or, if there are none or there is a tool, it is what goes before them.
std::string command_line(const Rerun& rerun, const JobCommand& job);

}  // namespace gpushim
