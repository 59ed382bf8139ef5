#include "tools/output/text/manifest.h"

#include <map>
#include <set>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/output/text/text.h"
#include "tools/trace/load.h"

namespace gpushim {
namespace {

using Names = std::set<std::string>;

class Manifest {
 public:
  Manifest(const Report& report, bool full, Page& page)
      : report_(report), full_(full), page_(page) {}

  void write_traces(bool is_shortened) {
    Names hosts, commands, variables, exceptions;
    size_t traces = 0;
    for (const Diagnosis& each : report_.processes) {
      const Process& process = each.process;
      if (process.trace_path.empty()) continue;
      ++traces;
      hosts.insert(process.host);
      const auto add = [&](const ExceptionChain& chain) {
        for (const PythonException& one : chain) exceptions.insert(one.type + ": " + one.message);
      };
      add(process.ending.exceptions);
      for (const Caught& caught : process.caught) {
        add(caught.first);
        add(caught.latest);
      }
      commands.insert(clipped(shell_command(process.arguments), full_ ? SIZE_MAX : 88));
      for (const auto& [name, value] : process.environment)
        variables.insert(full_ ? fmt::format("{}={}", name, value) : name);
    }
    page_.section("Traces");
    page_.paragraph(fmt::format(
        "{}, from {}. They hold paths, and the names of functions, kernels and Python variables. "
        "Of a host they may hold its GPUs' ids, its network interfaces' names, packages' versions, "
        "other processes that use its GPUs, and the driver's lines in the kernel log. They hold no "
        "tensor's values.",
        counted(traces, "process", "processes"), listed(hosts)));
    if (is_shortened) {
      page_.paragraph(
          fmt::format("Only the process that the report is about keeps all its events; the others "
                      "keep their last {}.",
                      number_text(kEventsAtEnd)));
    }
    page_.section("Errors");
    if (full_) {
      for (const std::string& each : exceptions) page_.paragraph(each);
    } else if (!exceptions.empty()) {
      page_.paragraph(fmt::format("The messages of {}.", counted(exceptions.size(), "exception")));
    }
    page_.section("Commands");
    write_lines(commands, 4);
    page_.section("Env");
    if (full_) return write_lines(variables, 0);
    page_.paragraph(joined({variables.begin(), variables.end()}, ", "));
  }

  void write_cells() {
    std::set<std::pair<std::string, std::string>> cells;
    for (const Diagnosis& each : report_.processes)
      cells.insert(each.process.notebook_cells.begin(), each.process.notebook_cells.end());
    if (cells.empty()) return;
    page_.section("Notebook");
    page_.paragraph(fmt::format("The whole text of {} that used the GPU or failed.",
                                counted(cells.size(), "cell")));
    if (!full_) return;
    for (const auto& [name, text] : cells) {
      page_.line(name);
      for (const std::string& line : split(text, '\n')) page_.line("  " + line, Style::kFaint);
    }
  }

  void write_lookups(const Answers& answers) {
    std::map<std::string, std::map<uint64_t, std::string>> sources;
    Names libraries, dumps;
    for (const auto& [question, answer] : answers) {
      if (answer.empty()) continue;
      if (question[0] == lookup::kNativeFrames) libraries.emplace(base_name(question[1]));
      if (question[0] == lookup::kCoreDump && answer.size() > 1)
        dumps.emplace(base_name(answer[0]));
      if (question[0] == lookup::kSourceLine) {
        const std::string file = place_text({{}, question[2], 0, {}}, question[1]);
        sources[file][number_at(question, 3)] = answer[0];
      }
    }
    page_.section("Source");
    for (const auto& [file, lines] : sources) {
      page_.line(fmt::format("{} of {}", counted(lines.size(), "line"), file));
      for (const auto& [number, text] : lines) {
        if (full_) page_.line(fmt::format("  {:>5}  {}", number, text), Style::kFaint);
      }
    }
    page_.section("Symbols");
    if (!libraries.empty()) {
      page_.paragraph(fmt::format(
          "Function names and line numbers from {}, but none of their code.", listed(libraries)));
    }
    page_.section("Dumps");
    if (!dumps.empty()) {
      page_.paragraph(fmt::format(
          "The kernel and the place of the fault in {}, but not the dump itself.", listed(dumps)));
    }
  }

 private:
  std::string listed(const Names& names) const {
    constexpr size_t kBrief = 4;
    std::vector<std::string> shown(names.begin(), names.end());
    if (full_ || names.size() <= kBrief) return joined(shown, ", ");
    shown.resize(kBrief);
    return fmt::format("{} and {} more", joined(shown, ", "), number_text(names.size() - kBrief));
  }

  void write_lines(const Names& lines, size_t brief) {
    size_t written = 0;
    for (const std::string& line : lines) {
      if (!full_ && written++ == brief)
        return page_.line(fmt::format("... and {} more", number_text(lines.size() - brief)),
                          Style::kFaint);
      page_.line(line);
    }
  }

  const Report& report_;
  const bool full_;
  Page& page_;
};

}  // namespace

void write_manifest(const Report& report, const Answers& answers, bool full, Page& page) {
  page.line(run_text(report), Style::kStrong);
  Manifest manifest(report, full, page);
  manifest.write_traces(std::ranges::any_of(
      answers, [](const auto& each) { return each.first[0] == lookup::kEndOfTrace; }));
  manifest.write_cells();
  manifest.write_lookups(answers);
  page.section("Secrets");
  page.paragraph(
      fmt::format("What looks like a password or a token is masked, but one with no telling name "
                  "or form is not.{}",
                  full ? "" : " --dry-run --full lists each line, variable and message."));
}

}  // namespace gpushim
