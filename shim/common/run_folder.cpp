#include "shim/common/run_folder.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "shim/common/launchers.h"

namespace gpushim::common {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A carriage return comes from job scripts saved on Windows, and quotes from `docker run
// --env-file`, which keeps them.
std::string_view typed_variable(const char* name) {
  constexpr std::string_view kBlanks = " \t\r\n";
  std::string_view text = variable(name);
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(kBlanks) + 1));
  const bool is_quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? std::string_view(text.data() + 1, text.size() - 2) : text;
}

// A path that was cut short would name some other folder.
Path joined(std::string_view folder, std::string_view rest) {
  Path path{};
  if (folder.size() + rest.size() < path.size()) {
    std::copy(rest.begin(), rest.end(), std::copy(folder.begin(), folder.end(), path.begin()));
  }
  return path;
}

// No shell expands these in `--dir=~/traces`, an environment file or a pod's specification.
bool remove_home(std::string_view& path) {
  for (const std::string_view home : {"~", "$HOME", "${HOME}"}) {
    if (path.starts_with(home) && (path.size() == home.size() || path[home.size()] == '/')) {
      path.remove_prefix(home.size());
      return true;
    }
  }
  return false;
}

struct RunVariable {
  const char* name;
  const char* prefix;
};

constexpr std::array<RunVariable, 5> kRunVariables = {{
    {"GPUSHIM_RUN", ""},
    {"SLURM_JOB_ID", "slurm-"},
    {"PBS_JOBID", "pbs-"},
    {"LSB_JOBID", "lsf-"},
    {kChosenRunVariable, ""},
}};

struct LauncherVariables {
  RunVariable job;
  const char* size;
  const char* size_on_host;
};

constexpr std::array<LauncherVariables, 2> kLauncherVariables = {{
    {{"TORCHELASTIC_RUN_ID", "torchrun-"}, "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    {{"PMIX_NAMESPACE", "mpi-"}, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
}};

// An inherited name holds one process tree together, but only a launcher's reaches other hosts.
RunVariable source_of_run_name() {
  constexpr std::string_view kTorchrunDefault = "none";
  for (const RunVariable& source : kRunVariables) {
    if (!typed_variable(source.name).empty()) return source;
  }
  for (const auto& [job, size, size_on_host] : kLauncherVariables) {
    if (variable(job.name).empty() || variable(job.name) == kTorchrunDefault) continue;
    if (variable(kInheritedRunVariable).empty() || variable(size) != variable(size_on_host)) {
      return job;
    }
  }
  return {kInheritedRunVariable, ""};
}

}  // namespace

bool trace_root_is_default() { return typed_variable("GPUSHIM_DIR").empty(); }

Path trace_root() {
  const std::string_view home = variable("HOME");
  if (std::string_view chosen = typed_variable("GPUSHIM_DIR"); !chosen.empty()) {
    if (!remove_home(chosen)) return joined("", chosen);
    const std::string_view known_home = home.empty() ? variable("USERPROFILE") : home;
    return known_home.empty() ? Path{} : joined(known_home, chosen);
  }
  if (!variable("XDG_STATE_HOME").empty()) return joined(variable("XDG_STATE_HOME"), "/gpushim");
#ifdef _WIN32
  // Not in AppData, where the Store's Python writes to a private copy that the reader cannot see.
  if (!variable("USERPROFILE").empty()) return joined(variable("USERPROFILE"), "/.gpushim");
#endif
  return home.empty() ? Path{} : joined(home, "/.local/state/gpushim");
}

const char* why_no_trace_root() {
  std::string_view chosen = typed_variable("GPUSHIM_DIR");
  if (chosen.empty()) return "set GPUSHIM_DIR or HOME to a folder for traces";
  return remove_home(chosen) && variable("HOME").empty()
             ? "GPUSHIM_DIR begins with the home folder, and HOME is not set"
             : "GPUSHIM_DIR is too long";
}

RunName given_run_name() {
  RunName run{};
  const RunVariable source = source_of_run_name();
  const std::string_view value = typed_variable(source.name);
  std::snprintf(run.data(), run.size(), "%s%.*s", source.prefix, static_cast<int>(value.size()),
                value.data());
  for (char& letter : run) {
    const bool is_control = letter > '\0' && letter < ' ';
    if (is_control || letter == '/' || letter == '\\') letter = '_';
  }
  if (run[0] == '.') run[0] = '_';
  return run;
}

RunName made_up_run_name(int64_t unix_seconds, uint32_t pid) {
  // In UTC, and without gmtime, which would read the time zone's file in every preloaded process.
  constexpr int64_t kDay = 86400;
  const std::chrono::year_month_day date{
      std::chrono::sys_days{std::chrono::days{unix_seconds / kDay}}};
  const auto second = static_cast<int>(unix_seconds % kDay);
  RunName run{};
  std::snprintf(run.data(), run.size(), "%04d%02u%02u-%02d%02d%02d-%u",
                static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                static_cast<unsigned>(date.day()), second / 3600, second / 60 % 60, second % 60,
                pid);
  return run;
}

}  // namespace gpushim::common
