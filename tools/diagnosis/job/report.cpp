#include "tools/diagnosis/job/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <tuple>

#include "tools/base/cmd.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/job/first_failure.h"
#include "tools/diagnosis/job/forks.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/load.h"

namespace gpushim {
namespace {

// Reading every event of a thousand ranks would take minutes, and only one rank's are shown.
constexpr size_t kMaxWholeTraces = 32;

Diagnosis examine(const std::string& path, bool is_whole, Symbols& symbols,
                  const Invocation& invocation) {
  const Trace trace = is_whole ? load_trace(path) : load_end_of_trace(path);
  Process process = analyse(trace, symbols, os::now());
  const uint64_t chunks = trace.section(format::Section::kChunks).count;
  process.window.is_incomplete |= !is_whole && chunks * format::kEventsPerChunk > kEventsAtEnd &&
                                  (process.has_fault() || !process.window.suspects.empty());
  Verdict verdict = diagnose({trace, process, invocation});
  return {std::move(process), std::move(verdict)};
}

void judge(Report& report, const Invocation& invocation) {
  link_forks(report);
  choose_verdict(report, invocation.is_one_rank);
}

// A trial judgement finds the subject. It changes verdicts and roles, so those are put back.
void examine_subject_again(Report& report, const Invocation& invocation) {
  Report trial;
  std::vector<Verdict> verdicts;
  verdicts.reserve(report.processes.size());
  for (const Diagnosis& each : report.processes) verdicts.push_back(each.verdict);
  trial.processes = std::move(report.processes);
  judge(trial, invocation);
  report.processes.clear();
  for (size_t index = 0; index < verdicts.size(); ++index) {
    report.processes.push_back({std::move(trial.processes[index].process), verdicts[index]});
  }
  Diagnosis& subject = report.processes[trial.subject_index];
  try {
    subject = examine(subject.process.trace_path, true, *report.symbols, invocation);
  } catch (const std::exception&) {
    // The file has gone since, and its end will have to do.
  }
}

std::vector<std::string> fold_warnings(const Report& report) {
  struct Sources {
    uint32_t first_pid;
    size_t count;
  };
  std::map<std::string_view, Sources> sources;
  std::vector<std::string_view> order;
  for (const Diagnosis& each : report.processes) {
    for (const std::string& warning : each.process.warnings) {
      if (sources.try_emplace(warning, Sources{each.process.pid, 0}).first->second.count++ == 0) {
        order.push_back(warning);
      }
    }
  }
  std::vector<std::string> warnings = report.unreadable;
  warnings.insert(warnings.end(), report.warnings.begin(), report.warnings.end());
  for (const std::string_view warning : order) {
    const auto [pid, count] = sources[warning];
    const std::string source =
        count > 1 ? counted(count, "process", "processes") : fmt::format("pid {}", pid);
    warnings.push_back(report.processes.size() > 1 ? fmt::format("{}: {}", source, warning)
                                                   : std::string(warning));
  }
  return warnings;
}

// A worker of multiprocessing cannot be started by hand.
void advise_parent(Report& report) {
  const Process& worker = report.subject();
  if (worker.arguments.empty() || worker.arguments.back() != "--multiprocessing-fork") return;
  const auto command_of = [](const Process& process) {
    return process.ran_on_windows ? cmd_command("", process.arguments)
                                  : shell_command(process.arguments);
  };
  std::string replacement = "COMMAND";
  for (const Diagnosis& each : report.processes) {
    if (each.process.pid == worker.parent_pid && each.process.host == worker.host) {
      replacement = command_of(each.process);
    }
  }
  const std::string own = command_of(worker);
  for (Advice& advice : report.verdict.advice) {
    if (advice.command.ends_with(own)) {
      advice.command.replace(advice.command.size() - own.size(), own.size(), replacement);
    }
  }
}

// A rank's trace has its own command line, and not its launcher's.
void advise_launcher(Report& report, const Invocation& invocation) {
  const Process& process = report.subject();
  std::vector<Advice>& advice = report.verdict.advice;
  const std::string own = shell_command(process.arguments);
  if (!process.rank || !invocation.command.empty() ||
      std::none_of(advice.begin(), advice.end(),
                   [&](const Advice& each) { return contains(each.command, own); })) {
    return;
  }
  advice.push_back({fmt::format(
      "That is one rank's command: start it with {}, as the job was.",
      process.job.launcher == "torchrun" ? "torchrun --no-python" : process.job.launcher)});
}

}  // namespace

Report build_report(const std::vector<std::string>& traces, const Invocation& invocation,
                    const std::function<void(size_t)>& before_trace) {
  Report report;
  for (const std::string& path : traces) {
    if (before_trace) before_trace(&path - traces.data());
    try {
      const bool is_whole = traces.size() <= kMaxWholeTraces;
      report.processes.push_back(examine(path, is_whole, *report.symbols, invocation));
    } catch (const std::runtime_error& error) {
      report.unreadable.push_back(fmt::format("cannot read {}: {}", path, error.what()));
    } catch (const std::exception& error) {
      report.unreadable.push_back(
          fmt::format("cannot read {}: {} ({})", path, kUnforeseenDamage, error.what()));
    }
  }
  if (report.processes.empty()) return report;

  std::stable_sort(report.processes.begin(), report.processes.end(),
                   [](const Diagnosis& a, const Diagnosis& b) {
                     return std::tie(a.process.rank, a.process.began_unix_ns) <
                            std::tie(b.process.rank, b.process.began_unix_ns);
                   });
  if (traces.size() > kMaxWholeTraces) examine_subject_again(report, invocation);
  judge(report, invocation);
  advise_parent(report);
  advise_launcher(report, invocation);
  report.warnings = fold_warnings(report);
  return report;
}

}  // namespace gpushim
