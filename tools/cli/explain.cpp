#include <fmt/core.h>

#include <stdexcept>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/diagnosis/cause_table.h"
#include "tools/output/reference/reference.h"

namespace gpushim::cli {
namespace {

int look_up(const Arguments& arguments) {
  const std::string words = joined(arguments.operands, " ");
  const std::string manual_page = arguments.value("--markdown");
  if (!manual_page.empty() && !words.empty())
    throw std::runtime_error(
        "--markdown prints a whole table, and cannot be combined with a search");
  bool is_known = true;
  write_output("", [&](std::ostream& out, bool colour) {
    Page page(out, colour);
    if (!manual_page.empty()) {
      out << (manual_page == "causes" ? reference::causes_markdown()
                                      : reference::errors_markdown());
    } else if (words.empty()) {
      reference::list_causes(page);
    } else {
      is_known = reference::explain(words, page);
    }
  });
  if (!is_known)
    complain(fmt::format(
        "nothing matches '{}'. Try the full error message, or its name or number. `gpushim "
        "explain` lists all causes, and `gpushim run -- COMMAND` diagnoses a job",
        clipped(words, 60)));
  return is_known ? 0 : 1;
}

}  // namespace

Command explain_command() {
  std::vector<std::string> ids;
  for (const CauseRow& row : all_causes()) ids.emplace_back(row.cause.id);
  return {
      .name = "explain",
      .summary = "Look up an error message or code, and what to do about it",
      .examples =
          "  gpushim explain kernel-fault\n  gpushim explain 802\n  gpushim explain "
          "CUBLAS_STATUS_EXECUTION_FAILED\n  gpushim explain 'invalid device ordinal'",
      .options = {{"--markdown", "Print a whole table in Markdown", "TABLE", {"causes", "errors"}}},
      .operands = {"WHAT",
                   "An error's message, name or number, or a cause from a report; with none, list "
                   "the causes",
                   "",
                   {},
                   ids},
      .run = look_up,
  };
}

}  // namespace gpushim::cli
