#include <filesystem>
#include <stdexcept>

#include "tools/base/words.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/output/text/page.h"
#include "tools/output/view/view.h"
#include "tools/trace/runs.h"
#include "tools/trace/tidy.h"

namespace gpushim::cli {
namespace {

Cell outcome(const Report& report) {
  if (!report.verdict.is_healthy()) return {std::string(report.verdict.id()), Style::kBad};
  for (const Diagnosis& each : report.processes) {
    if (each.process.ending.kind == Ending::Kind::kRunning) return {"running"};
  }
  return {report.subject().ending.interrupted() ? "interrupted" : "ok"};
}

Row describe(const std::string& run) {
  const Report report = build_report(traces_in(run));
  const Cell name{std::string(base_name(run))};
  if (report.processes.empty()) return {name, {}, {}, {}, {"unreadable", Style::kNotable}};
  const Process& process = representative(report);
  return {name,
          {view::run(report).started},
          {duration_text(process.duration_ns())},
          {number_text(report.processes.size())},
          outcome(report),
          {process.name()}};
}

int list(const Arguments& arguments) {
  if (arguments.operands.size() > 1) throw std::runtime_error("list takes one folder");
  const std::string root = arguments.operands.empty() ? trace_root() : arguments.operands[0];
  std::error_code error;
  const bool is_folder = std::filesystem::is_directory(root, error);
  if (!is_folder && !arguments.operands.empty()) {
    throw std::runtime_error("cannot list " + root + ": " +
                             (error ? error.message() : "it is not a folder"));
  }
  compact_finished_traces();
  std::vector<Row> rows(1);
  for (const char* heading : {"RUN", "STARTED", "LASTED", "PROCESSES", "OUTCOME", "PROGRAM"}) {
    rows[0].push_back({heading, Style::kStrong});
  }
  for (const std::string& run : runs_in(root)) rows.push_back(describe(run));
  if (rows.size() == 1) {
    complain("there are no runs in " + root);
  } else {
    write_output({}, [&](std::ostream& out, bool colour) {
      Page page(out, colour);
      page.table(rows);
      for (const std::string& line : describe_dropped_runs(root)) page.line(line);
    });
  }
  return 0;
}

}  // namespace

Command list_command() {
  return {
      .name = "list",
      .summary = "List the recorded runs with their outcome, newest last",
      .examples = "  gpushim list\n  gpushim list /scratch/traces",
      .options = {},
      .operands = {"FOLDER", "A folder of runs; by default the one where traces go"},
      .run = list,
  };
}

}  // namespace gpushim::cli
