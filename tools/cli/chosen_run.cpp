#include "tools/cli/chosen_run.h"

#include <charconv>
#include <filesystem>
#include <span>
#include <stdexcept>

#include "tools/base/escape.h"
#include "tools/base/lookups.h"
#include "tools/base/words.h"
#include "tools/cli/output.h"
#include "tools/cli/status_line.h"
#include "tools/trace/runs.h"

namespace gpushim::cli {
namespace {

namespace fs = std::filesystem;

CoreDump read_dump(const std::string& path) {
  try {
    return read_core_dump(path);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

// A report on some other run would pass for the dump's.
void require_joined(const CoreDump& dump, const Report& report) {
  for (const Diagnosis& each : report.processes) {
    const std::optional<CoreDump>& own = each.process.window.dump;
    if (own && own->path == dump.path) return;
  }
  throw std::runtime_error(
      fmt::format("{} is not from this run; give the run that it is from too. It shows {}",
                  dump.path, dump_text(dump, {})));
}

std::optional<Pick> read_pick(const Arguments& arguments) {
  const bool is_rank = arguments.options.contains("--rank");
  if (!is_rank && !arguments.options.contains("--pid")) return std::nullopt;
  if (is_rank && arguments.options.contains("--pid"))
    throw std::runtime_error("give --rank or --pid, not both");
  const char* flag = is_rank ? "--rank" : "--pid";
  const std::string value = arguments.value(flag);
  const size_t start = is_rank ? 0 : value.rfind(':') + 1;
  Pick pick = {is_rank, 0, value.substr(0, start != 0 ? start - 1 : 0)};
  const char* end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data() + start, end, pick.number);
  if (stop != end || error != std::errc{})
    throw std::runtime_error(fmt::format("{} takes one number, not '{}'", flag, value));
  return pick;
}

}  // namespace

ChosenRun choose_run(const Arguments& arguments) {
  std::error_code no_directory;
  ChosenRun run;
  run.invocation.working_directory = fs::current_path(no_directory).string();
  run.invocation.pick = read_pick(arguments);
  std::vector<std::string> paths;
  for (const std::string& path : arguments.operands) {
    if (is_core_dump(path)) {
      run.invocation.dumps.push_back(read_dump(path));
    } else {
      paths.push_back(path);
    }
  }
  const bool is_merged = arguments.is_on("--all");
  run.traces = find_traces(paths, is_merged);
  const std::string own = arguments.value("--own");
  Strings packages = looked_up({"own packages"}, [&] { return Strings{own}; });
  packages.push_back(own);
  for (const std::string& name : split(joined(packages, ","), ',')) count_as_users(name);

  std::vector<std::string> operands = arguments.operands;
  if (paths.empty())
    operands.push_back(is_merged ? trace_root() : fs::path(run.traces[0]).parent_path().string());
  run.operands = operands_text(operands) + (is_merged ? " --all" : "") +
                 (own.empty() ? "" : " --own " + shell_word(own));
  return run;
}

Report read_run(const ChosenRun& run) {
  StatusLine status;
  Report report = build_report(run.traces, run.invocation,
                               [&](size_t index) { status.reading(index, run.traces.size()); });
  status.clear();
  if (report.processes.empty()) {
    for (const std::string& reason : std::span(report.unreadable).first(run.traces.size() - 1))
      complain(reason);
    throw std::runtime_error(report.unreadable.back());
  }
  for (const CoreDump& dump : run.invocation.dumps) require_joined(dump, report);
  return report;
}

}  // namespace gpushim::cli
