#include <stdexcept>

#include "tools/cli/chosen_run.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/output/html/html.h"
#include "tools/output/json/json.h"
#include "tools/output/text/text.h"
#include "tools/platform/host.h"

namespace gpushim::cli {
namespace {

// A footer must not repeat the names of a thousand traces.
constexpr size_t kLongestOperands = 300;

int report(const Arguments& arguments) {
  const ChosenRun run = choose_run(arguments);
  const Report report = read_run(run);
  const std::string output = arguments.value("--output", "-");
  const std::string format =
      arguments.value("--format", format_of_file(output, {"json", "html"}, "text"));
  const bool is_brief = arguments.is_on("--brief");
  if (is_brief && format != "html") throw std::runtime_error("--brief is for --format html");
  TextOptions options = {.full = arguments.is_on("--full"), .stacks = arguments.is_on("--stacks")};
  if (run.operands.size() <= kLongestOperands) options.operands = run.operands;
  if (output == "-") options.now_unix_ns = os::now().unix_ns;
  write_output(output, [&](std::ostream& out, bool colour) {
    options.colour = colour;
    if (format == "json") return write_json(report, out);
    if (format == "html")
      return write_html(report, out, is_brief ? PageDetail::kBrief : PageDetail::kWhole);
    write_text(report, options, out);
  });
  return arguments.is_on("--check") && !report.verdict.is_healthy() ? 1 : 0;
}

}  // namespace

Command report_command() {
  return {
      .name = "report",
      .summary = "Say what happened in a run, finished or still going",
      .examples =
          "  gpushim report\n"
          "  gpushim report --rank 3 --stacks\n"
          "  gpushim report -o report.html\n"
          "  gpushim report slurm-4711 --format json -o report.json",
      .options = {{"--format",
                   "By default what the extension of -o says, or else text",
                   "FORMAT",
                   {"text", "json", "html"}},
                  {"-o,--output", "Write to a file instead of standard output", "FILE"},
                  {"--stacks", "Show whole Python stacks"},
                  {"--full", "Show every native frame, suspect kernel and error too"},
                  {"--brief", "Make a small HTML page, with only what bears on the answer"},
                  {"--rank", "Report on this rank alone", "N"},
                  {"--pid", "Report on this process alone", "[HOST:]PID"},
                  {"--own", "Installed Python packages whose lines count as yours", "PACKAGE,..."},
                  {"--all", "Merge all the runs in a folder, instead of taking the newest"},
                  {"--check", "Exit with 1 unless the cause is `none`"}},
      .operands = {"PATH",
                   "A trace, a run, or a folder of runs; by default the newest run. Also a GPU "
                   "core dump of it"},
      .run = report,
  };
}

}  // namespace gpushim::cli
