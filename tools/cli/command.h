// A command describes its command line as data. Only main.cpp includes CLI11, which is slow to
// compile.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace gpushim::cli {

struct Option {
  // Such as "-o,--output". The last is its key in Arguments.
  std::string names;
  std::string help;
  // Such as "FILE"; empty for a switch, whose value is "true" unless one follows an equals sign.
  std::string value_name{};
  std::vector<std::string> choices{};
  // For a shell to complete, where the command checks the value itself.
  std::vector<std::string> suggestions{};

  const std::vector<std::string>& offers() const { return choices.empty() ? suggestions : choices; }
};

struct Arguments {
  // Only those that were given.
  std::map<std::string, std::string> options;
  std::vector<std::string> operands;

  std::string value(const std::string& name, const std::string& otherwise = {}) const {
    return options.contains(name) ? options.at(name) : otherwise;
  }
  bool is_on(const std::string& name) const { return value(name) == "true"; }
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  // No name means that it takes none.
  Option operands;
  // Returns the exit status. An exception is printed, and gives `error_status`.
  int (*run)(const Arguments& arguments);
  int error_status = 2;
  // The first operand ends the options: the rest belong to another program.
  bool runs_program = false;
};

std::vector<Command> all_commands();

Command run_command();
Command report_command();
Command watch_command();
Command bundle_command();
Command export_command();
Command path_command();
Command completion_command();
Command man_command();
Command list_command();
Command clean_command();
Command doctor_command();
Command explain_command();

}  // namespace gpushim::cli
