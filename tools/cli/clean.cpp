#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "shim/common/storage/dropped_runs.h"
#include "tools/base/words.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/output/text/page.h"
#include "tools/platform/file.h"
#include "tools/platform/host.h"
#include "tools/trace/load.h"
#include "tools/trace/runs.h"
#include "tools/trace/tidy.h"

namespace gpushim::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultAge = "7d";

double age_in_seconds(const std::string& typed) {
  const std::map<std::string, double> units = {
      {"s", 1},    {"sec", 1},     {"second", 1}, {"m", 60},      {"min", 60},   {"minute", 60},
      {"h", 3600}, {"hour", 3600}, {"d", 86400},  {"day", 86400}, {"w", 604800}, {"week", 604800}};
  char* rest = nullptr;
  const double number = std::strtod(typed.c_str(), &rest);
  std::string unit;
  for (const unsigned char letter : std::string_view(rest)) {
    if (std::isspace(letter) == 0) unit += static_cast<char>(std::tolower(letter));
  }
  // "ms" is not the plural of minutes.
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
  if (rest != typed.c_str() && number >= 0 && units.contains(unit)) return number * units.at(unit);
  throw std::runtime_error(fmt::format(
      "--older-than cannot be '{}': it takes a number with its unit, such as 30m, 12h, 7d or 2w",
      typed));
}

struct Run {
  std::string folder;
  std::vector<std::string> traces{};
  uint64_t bytes = 0;
  uint64_t last_written_ns = 0;
  bool is_live = false;
};

Run examine(const std::string& folder, const std::vector<std::string>& paths) {
  Run run{folder};
  std::vector<std::string> dumps;
  std::error_code error;
  const std::string unfinished = std::string(format::kExtension) + format::kUnfinishedSuffix;
  for (const std::string& path : paths) {
    if (path.ends_with(common::kDumpExtension)) dumps.push_back(path);
    if (!path.ends_with(format::kExtension) && !path.ends_with(unfinished)) continue;
    const TraceFile kind = fs::is_symlink(path, error) ? TraceFile::kOther : identify_trace(path);
    if (kind == TraceFile::kOther) continue;
    const os::FileStatus status = os::File(path).status();
    run.traces.push_back(path);
    run.bytes += status.size;
    run.last_written_ns = std::max(run.last_written_ns, status.modified_unix_ns);
    run.is_live |= kind == TraceFile::kLive;
  }
  // Any other dump is the user's own.
  for (const std::string& dump : dumps) {
    const bool is_of_a_trace = std::ranges::any_of(run.traces, [&](const std::string& trace) {
      return trace.starts_with(dump.substr(0, dump.rfind('.')) + '-');
    });
    if (!is_of_a_trace) continue;
    run.traces.push_back(dump);
    run.bytes += os::File(dump).status().size;
  }
  return run;
}

class Cleaner {
 public:
  explicit Cleaner(const Arguments& arguments)
      : age_(arguments.value("--older-than", kDefaultAge)),
        age_seconds_(age_in_seconds(age_)),
        has_age_(arguments.options.contains("--older-than")),
        takes_all_(arguments.is_on("--all")),
        is_dry_(arguments.options.contains("--dry-run")) {
    if (has_age_ && takes_all_) throw std::runtime_error("give --all or --older-than, not both");
  }

  void clean_runs_in(const std::string& root) {
    for (const std::string& folder : entries_in(root)) {
      if (!fs::is_symlink(folder)) clean(examine(folder, entries_in(folder)), false);
    }
    std::error_code error;
    if (takes_all_ && !is_dry_) fs::remove(fs::path(root) / common::kDroppedRunsFile, error);
  }

  // A trace or a run that is named goes whatever its age, unless an age is given too.
  void clean_named(const std::string& path) {
    const bool is_folder = fs::is_directory(path);
    if (is_folder && !runs_in(path).empty()) {
      clean(examine({}, entries_in(path)), false);
      clean_runs_in(path);
    } else {
      clean(is_folder ? examine(path, entries_in(path)) : examine({}, {path}), !has_age_);
    }
  }

  int finish() const {
    write_output({}, [&](std::ostream& out, bool colour) {
      Page page(out, colour);
      for (const std::string& path : listed_) page.line(path);
      page.line(fmt::format("{} {} ({}).", is_dry_ ? "Would remove" : "Removed",
                            counted(removed_, "run"), bytes_text(removed_bytes_)));
      if (recent_ != 0) {
        page.line(fmt::format("Kept {} newer than {}; `gpushim clean --all` removes those too.",
                              counted(recent_, "run"), age_));
      }
      if (live_ != 0) page.line(fmt::format("Kept {} still in progress.", counted(live_, "run")));
    });
    return has_failed_ ? 2 : 0;
  }

 private:
  void clean(const Run& run, bool at_any_age) {
    if (run.traces.empty()) return;
    const double age = static_cast<double>(elapsed(run.last_written_ns, os::now().unix_ns)) / 1e9;
    if (run.is_live) {
      ++live_;
    } else if (age < age_seconds_ && !at_any_age && !takes_all_) {
      ++recent_;
    } else if (is_dry_ || remove(run)) {
      if (is_dry_) listed_.push_back(run.folder.empty() ? joined(run.traces, " ") : run.folder);
      ++removed_;
      removed_bytes_ += run.bytes;
    }
  }

  bool remove(const Run& run) {
    std::error_code error;
    for (const std::string& trace : run.traces) {
      fs::remove(trace, error);
      if (!error) continue;
      complain(fmt::format("cannot remove {}: {}", trace, error.message()));
      has_failed_ = true;
      return false;
    }
    // This fails, as it should, if the folder holds anything else.
    if (!run.folder.empty() && !fs::is_symlink(run.folder)) fs::remove(run.folder, error);
    return true;
  }

  std::string age_;
  double age_seconds_;
  bool has_age_;
  bool takes_all_;
  bool is_dry_;
  std::vector<std::string> listed_;
  uint64_t removed_ = 0;
  uint64_t removed_bytes_ = 0;
  uint64_t recent_ = 0;
  uint64_t live_ = 0;
  bool has_failed_ = false;
};

int clean(const Arguments& arguments) {
  Cleaner cleaner(arguments);
  std::vector<std::string> paths;
  // All are checked first, so that a command with a slip in it deletes nothing.
  for (const std::string& operand : arguments.operands) {
    const std::string& path = paths.emplace_back(resolve_run_name(operand));
    std::error_code error;
    if (fs::is_directory(path, error) || !examine({}, {path}).traces.empty()) continue;
    throw std::runtime_error(fmt::format("cannot clean {}: {}", path,
                                         error ? error.message() : "it is not a gpushim trace"));
  }
  if (paths.empty()) cleaner.clean_runs_in(trace_root());
  for (const std::string& path : paths) cleaner.clean_named(path);
  if (!arguments.options.contains("--dry-run")) compact_finished_traces();
  return cleaner.finish();
}

}  // namespace

Command clean_command() {
  return {
      .name = "clean",
      .summary = "Delete gpushim's recordings of old runs",
      .examples =
          "  gpushim clean\n  gpushim clean --older-than 12h /scratch/traces\n  gpushim clean "
          "slurm-4711",
      .options = {{"--older-than",
                   "Remove runs older than this, such as 30m, 12h or 2w; the default is 7d", "AGE"},
                  {"--all", "Remove every finished run, whatever its age"},
                  {"-n,--dry-run", "List what would be removed, and remove nothing"}},
      .operands = {"PATH", "A run to remove, or a folder of runs; by default gpushim's own folder"},
      .run = clean,
  };
}

}  // namespace gpushim::cli
