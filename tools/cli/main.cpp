#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "shim/common/version.h"
#include "tools/cli/output.h"
#include "tools/cli/verb.h"

namespace gpushim::cli {
namespace {

constexpr int kUsageError = 2;

void add_option(CLI::App& command, const Option& option, Arguments& arguments) {
  const std::string key = option.names.substr(option.names.rfind(',') + 1);
  CLI::Option* added =
      option.value_name.empty()
          ? command.add_flag(option.names, option.help)
          : command.add_option(option.names, option.help)->type_name(option.value_name);
  if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
  added->take_last()->each(
      [&arguments, key](const std::string& value) { arguments.options[key] = value; });
}

void add_verb(CLI::App& app, const Verb& verb, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(verb.name, verb.summary);
  command.footer("Examples:\n" + verb.examples);
  for (const Option& option : verb.options) add_option(command, option, arguments);
  if (verb.operands.names.empty()) return;
  command.add_option(verb.operands.names, arguments.operands, verb.operands.help)->type_name("");
}

// Where another program's command line starts: after "--", or at the first word that is neither an
// option nor an option's value. CLI11 must not see it, since it would split a word like "[1,2]".
int command_start(const Verb& verb, int count, char** words) {
  for (int index = 2; index < count; ++index) {
    const std::string_view word = words[index];
    if (word == "--" || !word.starts_with('-')) return index;
    for (const Option& option : verb.options) {
      if (word == option.names && !option.value_name.empty()) ++index;
    }
  }
  return count;
}

int dispatch(int count, char** words) {
  const std::vector<Verb> verbs = all_verbs();
  Arguments arguments;
  CLI::App app("A flight recorder for CUDA programs: what failed, where, and what to do.",
               "gpushim");
  app.set_version_flag("--version", std::string("gpushim ") + common::kProductVersion);
  app.require_subcommand(1);
  for (const Verb& verb : verbs) add_verb(app, verb, arguments);
  app.footer("Example:\n  gpushim run -- python train.py\n  gpushim report");
  if (count < 2) {
    std::cerr << app.help();
    return kUsageError;
  }

  const std::string name = words[1];
  const auto verb =
      std::find_if(verbs.begin(), verbs.end(), [&](const Verb& each) { return each.name == name; });
  const bool is_known = verb != verbs.end();
  const int error_status = is_known ? verb->error_status : kUsageError;
  try {
    if (!is_known && !name.starts_with('-'))
      throw CLI::ValidationError("there is no verb '" + name + "'");
    const int own = is_known && verb->takes_command ? command_start(*verb, count, words) : count;
    app.parse(own, words);
    if (!is_known) throw CLI::ValidationError("the verb must come first");
    const bool has_separator = own < count && std::string_view(words[own]) == "--";
    arguments.operands.insert(arguments.operands.end(), words + own + (has_separator ? 1 : 0),
                              words + count);
    return verb->run(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    complain(error.what() + ("; see `gpushim " + (is_known ? name + " " : "") + "--help`"));
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return error_status;
}

}  // namespace

std::vector<Verb> all_verbs() {
  return {run_verb(),    report_verb(), export_verb(),     list_verb(), clean_verb(),
          doctor_verb(), path_verb(),   completion_verb(), man_verb()};
}

}  // namespace gpushim::cli

int main(int count, char** words) { return gpushim::cli::dispatch(count, words); }
