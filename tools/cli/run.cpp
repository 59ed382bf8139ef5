#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "shim/common/launchers.h"
#include "shim/common/privacy.h"
#include "shim/common/run_folder.h"
#include "shim/common/settings.h"
#include "shim/common/storage/files.h"
#include "tools/base/words.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"
#include "tools/output/text/text.h"
#include "tools/platform/child.h"
#include "tools/platform/host.h"
#include "tools/platform/post_mortem.h"
#include "tools/trace/load.h"
#include "tools/trace/runs.h"
#include "tools/trace/tidy.h"
#include "tools/trace/unstarted.h"

namespace gpushim::cli {
namespace {

// As `env` has them.
constexpr int kOwnError = 125;
constexpr int kCannotExecute = 126;
constexpr int kCommandNotFound = 127;

constexpr unsigned kLongestWaitMs = 2000;

void refuse_unknown_variables() {
  for (const std::string& name : os::variable_names()) {
    if (!name.starts_with(common::kSettingPrefix) || common::find_setting(name) != nullptr)
      continue;
    std::vector<std::string> known;
    for (const common::Setting& setting : common::all_settings())
      known.emplace_back(setting.variable);
    throw std::runtime_error(
        fmt::format("{} is not a setting; they are {}", name, joined(known, ", ")));
  }
}

// Flags reach the shim as variables, and win over those that were inherited.
format::Settings export_settings(const Arguments& arguments) {
  refuse_unknown_variables();
  format::Settings settings{};
  for (const common::Setting& setting : common::all_settings()) {
    const bool is_flag = arguments.options.contains(setting.flag);
    if (is_flag) os::set_variable(setting.variable, arguments.value(setting.flag));
    const char* value = std::getenv(setting.variable);
    if (value != nullptr && !setting.apply(value, settings)) {
      throw std::runtime_error(fmt::format("{} cannot be '{}': it takes {}",
                                           is_flag ? setting.flag : setting.variable, value,
                                           setting.accepts));
    }
  }
  return settings;
}

// As in `srun gpushim run -- python train.py`.
bool is_inside_rank() {
  const auto variable = [](const char* name) -> std::string_view {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  };
  return find_place(variable).has_value();
}

// Empty if the shim will have nowhere to write.
std::string prepare_run_folder() {
  const auto seconds = static_cast<int64_t>(os::now().unix_ns / 1'000'000'000);
  if (!is_inside_rank() || common::given_run_name()[0] == '\0') {
    os::set_variable(common::kChosenRunVariable,
                     common::made_up_run_name(seconds, os::own_pid()).data());
  }
  if (common::trace_root()[0] == '\0') return {};
  const std::string root = trace_root();
  // The command may change its directory. The default stays unnamed, so that the shim may prune it.
  if (!common::trace_root_is_default()) os::set_variable("GPUSHIM_DIR", root);
  return (std::filesystem::path(root) / common::given_run_name().data()).string();
}

// A named run may hold the traces of earlier commands, and of other hosts.
std::vector<std::string> new_traces(const std::string& folder,
                                    const std::vector<std::string>& earlier) {
  std::vector<std::string> traces = traces_in(folder);
  std::erase_if(traces, [&](const std::string& trace) {
    return std::binary_search(earlier.begin(), earlier.end(), trace);
  });
  return traces;
}

// Those of the command and its children. Every rank reading every trace would swamp a large job.
std::vector<std::string> own_traces(const std::vector<std::string>& traces, uint32_t command) {
  std::vector<std::string> own;
  for (const std::string& path : traces) {
    try {
      const format::ProcessRecord record = load_process_record(path);
      if (record.parent_pid == os::own_pid() || record.parent_pid == command) own.push_back(path);
    } catch (const std::runtime_error&) {
      // It may be another rank's, only just begun.
    }
  }
  return own.empty() ? traces : own;
}

// A process that calls exec leaves several traces under one pid, and the last has no ending yet.
void note_ending(const std::vector<std::string>& traces, const os::ChildEnding& child,
                 const os::Instant& now) {
  for (const std::string& path : traces) {
    try {
      const format::ProcessRecord record = load_process_record(path);
      const bool has_succeeded = child.kind == format::Ending::kExited && child.code == 0;
      if (has_succeeded && record.sent_signals[0].time != 0) record_command_succeeded(path);
      const std::optional<os::ChildEnding> ending = os::known_ending(record, child);
      if (!ending) continue;
      const Trace trace = load_trace(path);
      if (trace.text(record.boot_id).starts_with(now.boot_id)) {
        // A worker may have died long before the command ended.
        const uint64_t ago = ending->unix_ns != 0 ? elapsed(ending->unix_ns, now.unix_ns) : 0;
        record_ending(path, ending->kind, ending->code,
                      std::max(record.started, elapsed(ago, now.monotonic_ns)));
      }
    } catch (const std::runtime_error&) {
      // The report names a trace that cannot be read.
    }
  }
}

// The kernel does not say whom it killed, so each process of this host that may have been is
// marked, or else its parent.
void note_memory_kills(const std::vector<std::string>& traces, uint64_t kills,
                       const os::Instant& now) {
  for (const std::string& path : traces) {
    try {
      const Trace trace = load_trace(path);
      const format::ProcessRecord& record = trace.process;
      const auto is_killed_child = [](const format::SignalRecord& each) {
        return each.event == format::SignalEvent::kChildKilled && each.number == kKillSignal;
      };
      const bool may_be =
          std::ranges::any_of(trace.signals, is_killed_child) ||
          record.ending == format::Ending::kUnrecorded ||
          (record.ending == format::Ending::kSignalled && record.ending_code == kKillSignal);
      if (may_be && trace.text(record.boot_id).starts_with(now.boot_id)) {
        record_memory_kills(path, static_cast<uint32_t>(kills));
      }
    } catch (const std::runtime_error&) {
      // The report names a trace that cannot be read.
    }
  }
}

// The report goes to the job's log.
std::vector<std::string> without_secrets(const std::vector<std::string>& command) {
  std::string words;
  for (const std::string& word : command) words += word + '\0';
  common::mask_secrets(words);
  std::vector<std::string> masked;
  for (size_t start = 0; const std::string& word : command) {
    masked.push_back(words.substr(start, word.size()));
    start += word.size() + 1;
  }
  return masked;
}

// Judging a healthy run would hold up its end for nothing.
bool may_show_trouble(const std::string& trace) {
  try {
    return shows_trouble(trace);
  } catch (const std::runtime_error&) {
    return false;
  }
}

void report_failure(const std::vector<std::string>& traces, const std::vector<std::string>& command,
                    const Ending& ending, const std::string& folder) {
  const std::string outcome = fmt::format("{} {}", base_name(command[0]), ending.text());
  if (!ending.failed() && std::ranges::none_of(traces, may_show_trouble)) return;
  if (traces.empty()) {
    complain(outcome +
             " and left no trace: it ended before using CUDA, or gpushim could not record it.");
    return;
  }
  const Report report = build_report(traces, {without_secrets(command), {}, is_inside_rank()});
  if (report.processes.empty()) {
    for (const std::string& reason : report.unreadable) complain(reason);
    return;
  }
  const std::string run = operands_text({folder});
  if (report.verdict.is_healthy() && !ending.failed()) return;
  if (report.verdict.is_healthy()) {
    complain(
        fmt::format("{}, but none of its processes that used CUDA failed. See: gpushim report {}",
                    outcome, run));
    return;
  }
  // In one piece, since other ranks may share the stream.
  std::ostringstream text;
  text << "\ngpushim: ";
  write_text(report, {.colour = wants_colour(stderr), .operands = run}, text);
  std::cerr << text.str();
}

// The words of "all or failures"; none for "a folder".
std::vector<std::string> named_values(const common::Setting& setting) {
  std::string accepts = setting.accepts;
  std::erase(accepts, ',');
  std::vector<std::string> words = split(accepts, ' ');
  std::erase(words, "or");
  return words[0] == "a" ? std::vector<std::string>{} : words;
}

int run(const Arguments& arguments) {
  const std::vector<std::string>& command = arguments.operands;
  if (command.empty())
    throw std::runtime_error("there is no command to run: gpushim run -- python train.py");
  const format::Settings settings = export_settings(arguments);
  const std::string folder = prepare_run_folder();
  const std::vector<std::string> earlier = traces_in(folder);

  const uint64_t earlier_kills = os::memory_kill_count();
  os::ChildEnding child{};
  try {
    child = os::run_under_shim(command);
  } catch (const os::CannotStart& error) {
    complain(fmt::format("cannot run {}: {}", command[0], error.what()));
    return error.is_missing ? kCommandNotFound : kCannotExecute;
  }
  const os::Instant now = os::now();
  const bool was_signalled = child.kind == format::Ending::kSignalled;
  Ending ending;
  ending.kind = was_signalled ? Ending::Kind::kSignalled : Ending::Kind::kExited;
  ending.code = child.code;

  // Nothing that goes wrong from here on may replace the command's own status.
  try {
    if (settings.disable == 0 && new_traces(folder, earlier).empty()) {
      write_unstarted_trace(folder, command[0], child, os::loader_complaints(command[0], child));
    }
    const std::vector<std::string> traces = new_traces(folder, earlier);
    if (!traces.empty()) {
      const common::FolderLock lock(folder.c_str(), kLongestWaitMs);
      note_ending(traces, child, now);
      if (const uint64_t kills = os::memory_kill_count(); kills > earlier_kills) {
        note_memory_kills(traces, kills - earlier_kills, now);
      }
    }
    // A launcher stops the other ranks when one fails, and their reports would bury that one's.
    const bool was_stopped = is_inside_rank() && ending.killed() && ending.code != kKillSignal;
    if (!was_stopped && !ending.interrupted() && settings.quiet == 0 && settings.disable == 0) {
      report_failure(is_inside_rank() ? own_traces(traces, child.pid) : traces, command, ending,
                     folder);
    }
    if (!traces.empty()) tidy_after_run(folder);
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return os::end_as(child);
}

}  // namespace

Command run_command() {
  std::vector<Option> options;
  for (const common::Setting& setting : common::all_settings()) {
    if (setting.is_switch) {
      options.push_back({setting.flag, fmt::format("{} ({})", setting.help, setting.variable)});
    } else {
      options.push_back(
          {setting.flag,
           fmt::format("{}: {} ({})", setting.help, setting.accepts, setting.variable),
           "VALUE",
           {},
           named_values(setting)});
    }
  }
  return {
      .name = "run",
      .summary = "Run a command, record its use of CUDA, and explain it if it fails",
      .examples =
          "  gpushim run -- python train.py\n"
          "  gpushim run --blame markers --limit 8G -- torchrun --nproc-per-node 8 train.py",
      .options = options,
      .operands = {"COMMAND", "The program and its arguments"},
      .run = run,
      .error_status = kOwnError,
      .runs_program = true,
  };
}

}  // namespace gpushim::cli
