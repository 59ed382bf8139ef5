// The man page is made from the commands' own descriptions, so it cannot fall behind --help.
#include <fmt/core.h>

#include "shim/common/settings.h"
#include "shim/common/version.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"

namespace gpushim::cli {
namespace {

constexpr const char* kIntroduction = R"(.nh
.ad l
.SH NAME
gpushim \- a flight recorder for CUDA programs
.SH SYNOPSIS
.nf
\fBgpushim run \-\-\fR python train.py
\fBLD_PRELOAD=libgpushim.so\fR python train.py
\fBgpushim report\fR
.fi
.SH DESCRIPTION
The library records a program's allocations, waits and kernel launches in a trace.
.B gpushim report
reads the trace, and tells the cause of a failure, the line of code behind it, and what to do next.
.SH COMMANDS
)";

constexpr const char* kStatus = R"(.SH EXIT STATUS
.B run
exits as its command did, with 128 plus the number of a signal, or with 125, 126 or 127 as
.BR env (1)
does. The others exit with 0, with 1 if they were asked to check and found a problem, or with 2 on an
error.
)";

// Roff would turn these into typography, which cannot be pasted into a shell.
std::string roff(std::string text) {
  constexpr std::pair<char, const char*> kEscapes[] = {
      {'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}, {'`', "\\(ga"}, {'\n', "\n\\&"}};
  for (const auto& [letter, escape] : kEscapes) text = replaced(text, letter, escape);
  return "\\&" + text;
}

void write_entry(std::ostream& out, const std::string& term, const std::string& value,
                 const std::string& help) {
  out << fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n", roff(term), roff(value), roff(help));
}

void write_command(std::ostream& out, const Command& command) {
  out << fmt::format(".SS gpushim {}\n{}.\n", command.name, roff(command.summary));
  if (!command.operands.names.empty())
    write_entry(out, command.operands.names, "", command.operands.help);
  for (const Option& option : command.options) {
    write_entry(out, joined(split(option.names, ','), ", "),
                option.choices.empty() ? option.value_name : joined(option.choices, "|"),
                option.help);
  }
  out << ".PP\n.nf\n" << roff(command.examples) << "\n.fi\n";
}

int print_man_page(const Arguments& /*arguments*/) {
  write_output({}, [](std::ostream& out, bool /*colour*/) {
    out << fmt::format(".TH GPUSHIM 1 \"\" \"gpushim {}\"\n", common::kProductVersion);
    out << kIntroduction;
    for (const Command& command : all_commands()) write_command(out, command);
    out << ".SH ENVIRONMENT\n";
    for (const common::Setting& setting : common::all_settings()) {
      write_entry(out, setting.variable, "", fmt::format("{}: {}", setting.help, setting.accepts));
    }
    out << kStatus;
  });
  return 0;
}

}  // namespace

Command man_command() {
  return {
      .name = "man",
      .summary = "Print the man page's source",
      .examples = "  gpushim man | man -l -",
      .options = {},
      .operands = {},
      .run = print_man_page,
  };
}

}  // namespace gpushim::cli
