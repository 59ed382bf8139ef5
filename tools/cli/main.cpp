#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "shim/common/version.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"

namespace gpushim::cli {
namespace {

constexpr int kUsageError = 2;

void add_option(CLI::App& parser, const Option& option, Arguments& arguments) {
  const std::string key = option.names.substr(option.names.rfind(',') + 1);
  CLI::Option* added =
      option.value_name.empty()
          ? parser.add_flag(option.names, option.help)
          : parser.add_option(option.names, option.help)->type_name(option.value_name);
  if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
  added->take_last()->each(
      [&arguments, key](const std::string& value) { arguments.options[key] = value; });
}

void add_command(CLI::App& app, const Command& command, Arguments& arguments) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  parser.footer("Examples:\n" + command.examples);
  for (const Option& option : command.options) add_option(parser, option, arguments);
  if (command.operands.names.empty()) return;
  parser.add_option(command.operands.names, arguments.operands, command.operands.help)
      ->type_name("");
}

// Where another program's command line starts: after "--", or at the first word that is neither an
// option nor an option's value. CLI11 must not see it, since it would split a word like "[1,2]".
int program_start(const Command& command, int count, char** words) {
  for (int index = 2; index < count; ++index) {
    const std::string_view word = words[index];
    if (word == "--" || !word.starts_with('-')) return index;
    for (const Option& option : command.options) {
      if (word == option.names && !option.value_name.empty()) ++index;
    }
  }
  return count;
}

int dispatch(int count, char** words);

int help(const Arguments& arguments) {
  if (arguments.operands.size() > 1) throw std::runtime_error("help takes one command");
  std::vector<std::string> words = {"gpushim", "--help"};
  words.insert(words.begin() + 1, arguments.operands.begin(), arguments.operands.end());
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  return dispatch(static_cast<int>(pointers.size()), pointers.data());
}

int dispatch(int count, char** words) {
  const std::vector<Command> commands = all_commands();
  Arguments arguments;
  CLI::App app("A flight recorder for CUDA programs: what failed, where, and what to do.",
               "gpushim");
  app.set_version_flag("--version", std::string("gpushim ") + common::kProductVersion);
  app.require_subcommand(1);
  for (const Command& command : commands) add_command(app, command, arguments);
  app.footer("Example:\n  gpushim run -- python train.py\n  gpushim report");
  if (count < 2) {
    std::cerr << app.help();
    return kUsageError;
  }

  const std::string name = words[1];
  const auto command = std::find_if(commands.begin(), commands.end(),
                                    [&](const Command& each) { return each.name == name; });
  const bool is_known = command != commands.end();
  const int error_status = is_known ? command->error_status : kUsageError;
  try {
    if (!is_known && !name.starts_with('-'))
      throw CLI::ValidationError("there is no command '" + name + "'");
    const int own =
        is_known && command->runs_program ? program_start(*command, count, words) : count;
    app.parse(own, words);
    if (!is_known) throw CLI::ValidationError("the command must come first");
    const bool has_separator = own < count && std::string_view(words[own]) == "--";
    arguments.operands.insert(arguments.operands.end(), words + own + (has_separator ? 1 : 0),
                              words + count);
    return command->run(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    complain(error.what() + ("; see `gpushim help" + (is_known ? " " + name : "") + "`"));
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return error_status;
}

}  // namespace

std::vector<Command> all_commands() {
  std::vector<Command> commands = {run_command(),    report_command(),     watch_command(),
                                   bundle_command(), explain_command(),    export_command(),
                                   list_command(),   clean_command(),      doctor_command(),
                                   path_command(),   completion_command(), man_command()};
  Option operand = {"COMMAND", "By default, list the commands"};
  for (const Command& each : commands) operand.suggestions.push_back(each.name);
  commands.push_back({.name = "help",
                      .summary = "Show a command's flags and examples",
                      .examples = "  gpushim help report",
                      .options = {},
                      .operands = operand,
                      .run = help});
  return commands;
}

}  // namespace gpushim::cli

int main(int count, char** words) { return gpushim::cli::dispatch(count, words); }
