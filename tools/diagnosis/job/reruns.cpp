#include "tools/diagnosis/job/reruns.h"

#include "shim/common/settings.h"
#include "tools/base/words.h"
#include "tools/diagnosis/notebook.h"

namespace gpushim {
namespace {

using Words = std::vector<std::string>;

// Well below the length at which a trace cuts a command line short.
constexpr size_t kLongestCommand = 2000;

// It only puts the job under `gpushim run`.
bool is_plain(const Rerun& rerun) {
  return rerun.settings.empty() && rerun.environment.empty() && rerun.tool.empty();
}

bool can_be_pasted(const Words& words) {
  const std::string line = joined(words, " ");
  const bool has_masked_secret = contains(line, "***");
  const bool reads_its_input = words.size() == 1 ? base_name(words[0]).starts_with("python")
                                                 : words.size() > 1 && words[1] == "-";
  return line.size() <= kLongestCommand && !has_masked_secret && !reads_its_input;
}

// The process that a user could start by hand, and that would start this one. Null if it left no
// trace.
const Process* starter_of(const Report& report, const Diagnosis& subject) {
  const Diagnosis* at = &subject;
  // Reused pids could make the parents a cycle.
  for (size_t depth = 0; depth < report.processes.size(); ++depth) {
    const Process& process = at->process;
    if (!process.parent_arguments.empty() && !process.inherited_rank) return &process;
    const bool is_worker =
        !process.arguments.empty() && process.arguments.back() == "--multiprocessing-fork";
    const bool is_launched =
        !process.job.launcher.empty() && (process.rank || process.inherited_rank);
    if (!is_worker && !is_launched) return process.is_renamed ? nullptr : &process;
    if (!at->parent) break;
    at = &report.processes[*at->parent];
  }
  return nullptr;
}

JobCommand job_command(const Report& report, const Invocation& invocation) {
  const Process& process = report.subject();
  JobCommand job{{}, "", process.environment, process.ran_on_windows};
  if (!invocation.command.empty()) {
    if (!invocation.is_one_rank) job.words = invocation.command;
  } else if (const Process* starter = starter_of(report, report.processes[report.subject_index])) {
    job.words = starter->parent_arguments.empty() ? starter->arguments : starter->parent_arguments;
    if (starter->directory != invocation.working_directory) job.directory = starter->directory;
  }
  if (!can_be_pasted(job.words) || process.is_notebook) job.words.clear();
  return job;
}

// Without the job's choice of GPUs, a rerun would land on someone else's. A worker's own choice is
// not the job's.
Rerun on_the_same_gpus(Rerun rerun, const Report& report, const JobCommand& job) {
  constexpr const char* kVisible = "CUDA_VISIBLE_DEVICES";
  const Process* starter = starter_of(report, report.processes[report.subject_index]);
  if (starter == nullptr || starter->arguments != job.words || starter->is_worker ||
      !starter->environment.contains(kVisible) || is_plain(rerun) ||
      std::ranges::count(rerun.environment, kVisible, &Variable::name) != 0) {
    return rerun;
  }
  rerun.environment.push_back({kVisible, starter->variable(kVisible)});
  return rerun;
}

// A flag of `gpushim run` would win over the variable.
std::string how_to_start(const Process& process, const Rerun& rerun) {
  std::string flags;
  for (const auto& [name, value] : rerun.settings) {
    if (process.ran_under_gpushim && process.environment.contains(name))
      flags += fmt::format(", without {}", common::find_setting(name)->flag);
  }
  return fmt::format("Then start the job from the same shell, as you did before{}.", flags);
}

}  // namespace

void write_reruns(Report& report, const Invocation& invocation) {
  const Process& process = report.subject();
  if (process.is_notebook) advise_notebook(process, report.verdict);
  const JobCommand job = job_command(report, invocation);
  std::vector<Advice> written;
  for (Advice& advice : report.verdict.advice) {
    const std::optional<Rerun> rerun = advice.command.empty() ? advice.rerun : std::nullopt;
    if (rerun) advice.command = command_line(on_the_same_gpus(*rerun, report, job), job);
    written.push_back(std::move(advice));
    if (!rerun || !job.words.empty()) continue;
    if (rerun->tool.empty() && !is_plain(*rerun)) {
      written.push_back({how_to_start(process, *rerun)});
    } else {
      Advice& prefix = written.back();
      prefix.text += fmt::format(" put `{}` before the program's command.", prefix.command);
      prefix.command.clear();
    }
  }
  report.verdict.advice = std::move(written);
}

}  // namespace gpushim
