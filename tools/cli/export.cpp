#include <fmt/core.h>

#include <map>
#include <stdexcept>

#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/cli/status_line.h"
#include "tools/output/export/exporter.h"
#include "tools/platform/host.h"
#include "tools/trace/load.h"
#include "tools/trace/runs.h"

namespace gpushim::cli {
namespace {

std::string chosen_format(const Arguments& arguments) {
  const bool has_weight = arguments.options.contains("--weight");
  const std::string format =
      arguments.value("--format", format_of_file(arguments.value("--output"), {"folded", "jsonl"},
                                                 has_weight ? "folded" : "perfetto"));
  if (has_weight && format != "folded") throw std::runtime_error("--weight is for --format folded");
  return format;
}

std::unique_ptr<Exporter> make_exporter(const std::string& format, const std::string& weight,
                                        std::ostream& out) {
  const std::map<std::string, Weight> weights = {{"launches", Weight::kLaunches},
                                                 {"peak", Weight::kBytesAtPeak},
                                                 {"failure", Weight::kBytesAtFailure},
                                                 {"end", Weight::kBytesAtEnd}};
  if (format == "folded") return folded_exporter(out, weights.at(weight));
  return format == "jsonl" ? json_lines_exporter(out) : perfetto_exporter(out);
}

// Gives each trace that can be read, and names the others.
class Traces {
 public:
  Traces(std::vector<std::string> paths, StatusLine& status)
      : paths_(std::move(paths)), status_(status) {}

  std::optional<Trace> next() {
    while (index_ < paths_.size()) {
      status_.reading(index_, paths_.size());
      const std::string& path = paths_[index_++];
      try {
        Trace trace = load_trace(path);
        if (!trace.damage.empty()) warn(fmt::format("{} {}", path, trace.damage));
        return trace;
      } catch (const std::runtime_error& error) {
        warn(fmt::format("cannot read {}: {}", path, error.what()));
      }
    }
    return std::nullopt;
  }

 private:
  void warn(const std::string& message) {
    status_.clear();
    complain(message);
  }

  std::vector<std::string> paths_;
  StatusLine& status_;
  size_t index_ = 0;
};

int export_traces(const Arguments& arguments) {
  const std::string format = chosen_format(arguments);
  const std::string output = arguments.value("--output", "-");
  StatusLine status(output != "-" || !os::prepare_terminal(stdout));
  Traces traces(find_traces(arguments.operands, arguments.is_on("--all")), status);
  // Before the output is opened, which would empty an earlier export for nothing.
  std::optional<Trace> trace = traces.next();
  if (!trace) return 2;
  write_output(output, [&](std::ostream& out, bool /*colour*/) {
    const auto exporter = make_exporter(format, arguments.value("--weight", "launches"), out);
    Symbols symbols;
    for (size_t number = 1; trace && out; trace = traces.next(), ++number) {
      TraceSymbols names(*trace, symbols);
      exporter->add({*trace, names, analyse(*trace, symbols, os::now()), number});
    }
    exporter->finish();
  });
  return 0;
}

}  // namespace

Command export_command() {
  return {
      .name = "export",
      .summary = "Write a run's events for Perfetto, a flame graph or a script",
      .examples =
          "  gpushim export -o timeline.json\n"
          "  gpushim export --format folded --weight peak | flamegraph.pl > memory.svg\n"
          "  gpushim export --format jsonl | jq 'select(.state == \"suspect\")'",
      .options = {{"--format",
                   "By default what the file's name says, or else perfetto",
                   "FORMAT",
                   {"perfetto", "folded", "jsonl"}},
                  {"-o,--output", "Write to a file instead of standard output", "FILE"},
                  {"--weight",
                   "What folded stacks count: launches, or the bytes held at a moment",
                   "WHAT",
                   {"launches", "peak", "failure", "end"}},
                  {"--all", "Merge all the runs in a folder, instead of taking the newest"}},
      .operands = {"PATH", "A trace, a run, or a folder of runs; by default the newest run"},
      .run = export_traces,
  };
}

}  // namespace gpushim::cli
