#include <fmt/core.h>

#include <map>
#include <stdexcept>

#include "tools/base/words.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/cli/status_line.h"
#include "tools/output/export/export.h"
#include "tools/platform/host.h"
#include "tools/trace/load.h"
#include "tools/trace/runs.h"

namespace gpushim::cli {
namespace {

std::string chosen_format(const Arguments& arguments) {
  const bool has_weight = arguments.options.contains("--weight");
  const std::string format = arguments.value(
      "--format", format_of_file(arguments.value("--output"), {"folded", "jsonl", "pickle"},
                                 has_weight ? "folded" : "perfetto"));
  if (has_weight && format != "folded") throw std::runtime_error("--weight is for --format folded");
  return format;
}

// Nothing, and a complaint, if it cannot be read.
std::optional<Trace> read(const std::string& path, StatusLine& status) {
  const auto warn = [&](const std::string& message) {
    status.clear();
    complain(message);
  };
  try {
    Trace trace = load_trace(path);
    if (!trace.damage.empty()) warn(fmt::format("{} {}", path, trace.damage));
    return trace;
  } catch (const std::runtime_error& error) {
    warn(fmt::format("cannot read {}: {}", path, error.what()));
    return std::nullopt;
  }
}

int export_traces(const Arguments& arguments) {
  const std::map<std::string, Weight> weights = {{"launches", Weight::kLaunches},
                                                 {"peak", Weight::kBytesAtPeak},
                                                 {"failure", Weight::kBytesAtFailure},
                                                 {"end", Weight::kBytesAtEnd}};
  const std::string format = chosen_format(arguments);
  const std::string output = arguments.value("--output", "-");
  if (format == "pickle" && output == "-") {
    throw std::runtime_error("a pickle cannot be printed: name a file, as in -o oom.pickle");
  }
  StatusLine status(output != "-" || !os::prepare_terminal(stdout));
  const std::vector<std::string> paths = find_traces(arguments.operands, arguments.is_on("--all"));
  if (const auto cut = std::ranges::count_if(paths, std::not_fn(has_whole_trace)); cut != 0) {
    complain(fmt::format("this bundle has only the last {} events of {}", number_text(kEventsAtEnd),
                         counted(cut, "process", "processes")));
  }
  auto next = [&, index = size_t{0}]() mutable {
    std::optional<Trace> trace;
    for (; !trace && index < paths.size(); ++index) {
      status.reading(index, paths.size());
      trace = read(paths[index], status);
    }
    return trace;
  };
  // Before the output is opened, which would empty an earlier export for nothing.
  std::optional<Trace> trace = next();
  if (!trace) return 2;
  Symbols symbols;
  const std::ostream* destination = nullptr;
  const ForEachTrace for_each = [&](const auto& add) {
    for (size_t number = 1; trace && (destination == nullptr || *destination); ++number) {
      TraceSymbols names(*trace, symbols);
      add({*trace, names, analyse(*trace, symbols, time_of_reading(trace->path)), number});
      trace = next();
    }
  };
  const std::string pickle = format == "pickle" ? pytorch_snapshot(for_each) : "";
  write_output(output, [&](std::ostream& out, bool /*colour*/) {
    destination = &out;
    out << pickle;
    if (format == "perfetto") write_perfetto(for_each, out);
    if (format == "jsonl") write_json_lines(for_each, out);
    if (format == "folded")
      write_folded(for_each, weights.at(arguments.value("--weight", "launches")), out);
  });
  return 0;
}

}  // namespace

Command export_command() {
  return {
      .name = "export",
      .summary =
          "Write a run as a Perfetto timeline, a flame graph, a memory snapshot or JSON lines",
      .examples =
          "  gpushim export -o timeline.json    # open it at ui.perfetto.dev\n"
          "  gpushim export --format folded --weight peak | flamegraph.pl > memory.svg\n"
          "  gpushim export -o oom.pickle       # open it at pytorch.org/memory_viz\n"
          "  gpushim export --format jsonl | jq 'select(.rank == 3 and .type == \"error\")'",
      .options = {{"--format",
                   "By default what the extension of -o says, or else perfetto",
                   "FORMAT",
                   {"perfetto", "folded", "jsonl", "pickle"}},
                  {"-o,--output", "Write to a file instead of standard output", "FILE"},
                  {"--weight",
                   "What the flame graph counts: kernel launches, or GPU memory at that moment",
                   "WHAT",
                   {"launches", "peak", "failure", "end"}},
                  {"--all", "Merge all the runs in a folder, instead of taking the newest"}},
      .operands = {"PATH", "A trace, a run, or a folder of runs; by default the newest run"},
      .run = export_traces,
  };
}

}  // namespace gpushim::cli
