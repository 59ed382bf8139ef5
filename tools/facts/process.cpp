#include "tools/facts/process.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/facts/memory_findings.h"
#include "tools/facts/suspects/suspects.h"
#include "tools/facts/warnings.h"
#include "tools/symbols/user_code.h"

namespace gpushim {
namespace {

void place_in_job(const Trace& trace, const os::Instant& now, Process& process) {
  const std::optional<Place> place =
      find_place([&](const char* name) { return trace.variable(name).value_or(""); });
  const std::string_view boot = trace.text(trace.process.boot_id);
  if (place) process.rank = place->rank;
  process.job = {place ? place->size : 0, place ? place->launcher : "", count_collectives(trace),
                 trace.process.python_version != 0,
                 !boot.empty() && !boot.starts_with(now.boot_id)};
}

void read_notes(const Trace& trace, Process& process) {
  const auto text = [&](format::Text each) {
    return std::string(trace.text(each).substr(0, 4096));
  };
  for (const format::NoteRecord& note : trace.notes) {
    if (note.kind == format::NoteKind::kEnvironment) {
      process.environment.emplace(text(note.name), text(note.value));
    } else if (note.kind == format::NoteKind::kDriver) {
      process.driver_path = text(note.value);
    } else if (note.kind == format::NoteKind::kChangedVariable) {
      // The shim sets a variable again if the program changes it back.
      std::erase_if(process.changes,
                    [&](const auto& each) { return each.name == text(note.name); });
      process.changes.push_back({text(note.name), text(note.value), std::nullopt});
      if (note.number != 0) process.changes.back().previous = text(note.detail);
    }
  }
}

void identify(const Trace& trace, Process& process) {
  using format::NoteKind;
  if (const format::NoteRecord* parents = trace.note(NoteKind::kParentArguments)) {
    process.parent_arguments = split(trace.text(parents->value), '\0');
  }
  process.is_worker =
      !process.parent_arguments.empty() || trace.note(NoteKind::kForkedFrom) != nullptr;
  process.is_notebook = std::ranges::count(process.arguments, "ipykernel_launcher") != 0;
  process.ran_under_gpushim = trace.note(NoteKind::kUnderRun) != nullptr;
  process.command_succeeded = trace.process.command_succeeded != 0;
  const auto is_python = [](const std::string& path) {
    return base_name(path).starts_with("python");
  };
  process.is_renamed =
      is_python(process.executable) && !process.arguments.empty() &&
      !is_python(process.arguments[0]) && trace.process.title[0] != 0 &&
      std::ranges::count(process.arguments, "") + 1 >= std::ssize(process.arguments);
  if (!trace.contexts.empty()) process.gpu = trace.device_of(trace.contexts.size());

  // The system cuts a name short, and PyTorch gives every process the same.
  const std::string title = up_to_zero(trace.process.title);
  const auto is_default = [&](const std::string& word) {
    return base_name(word).starts_with(title);
  };
  if (!is_default(process.executable) &&
      (process.is_renamed || std::ranges::none_of(process.arguments, is_default)) &&
      title != "pt_main_thread") {
    process.title = title;
  }
}

bool needs_window(const Process& process) {
  const bool was_waiting =
      std::ranges::any_of(process.activity.in_flight, &CallInFlight::is_wait) ||
      process.position.source == Position::Source::kCall;
  return process.has_fault() || process.ending.is_running() ||
         (was_waiting && (process.ending.failed() || process.ending.interrupted()));
}

}  // namespace

std::string Process::name() const {
  if (is_notebook) return "The notebook";
  if (is_renamed && parent_arguments.empty()) return "A Python process";
  const std::vector<std::string>& words = parent_arguments.empty() ? arguments : parent_arguments;
  const std::string_view program = base_name(words.empty() ? executable : words[0]);
  for (size_t index = 1; program.starts_with("python") && index < words.size(); ++index) {
    const std::string& word = words[index];
    if (word == "-c" || word == "-") break;
    if (word == "-W" || word == "-X") {
      ++index;
    } else if (!word.starts_with('-')) {
      return std::string(base_name(word));
    }
  }
  return program.empty() ? "The program" : std::string(program);
}

std::string Process::description() const {
  if (rank) return {};
  std::vector<std::string> parts;
  const std::string local_rank = variable("LOCAL_RANK");
  if (!title.empty()) parts.push_back(title == "pt_data_worker" ? "DataLoader worker" : title);
  if (inherited_rank) {
    parts.push_back(fmt::format("worker of rank {}", *inherited_rank));
  } else if (!local_rank.empty()) {
    parts.push_back((is_worker && is_idle() ? "worker of local rank " : "local rank ") +
                    local_rank);
  } else if (is_worker && title.empty()) {
    parts.emplace_back(trace_path.empty() ? "child" : "worker");
  }
  if (gpu && !parts.empty()) parts.push_back(fmt::format("GPU {}", *gpu));
  return joined(parts, ", ");
}

std::string Process::place(const Stack& stack) const {
  const std::optional<Frame> frame = user_frame(stack);
  if (!frame) return stack.is_dropped ? kDroppedText : "";
  // Autograd's thread works only while the program is in backward().
  const bool is_in_backward =
      stack.python != nullptr && contains(*stack.python->file, "/torch/autograd/");
  return place_text(*frame, directory) +
         (stack.python_inferred && !is_in_backward ? " (or a later line)" : "");
}

std::string Process::at(const Stack& stack) const {
  return user_frame(stack) ? " at " + place(stack) : "";
}

bool Process::has_lost_peer() const {
  if (!ending.exceptions.empty()) return ending.exceptions.is_about(Topic::kLostPeer);
  if (ending.failed() && std::ranges::any_of(ledger.errors, &NcclError::is_remote)) return true;
  // A watchdog aborts a rank whose collective has timed out or failed.
  const auto is_overdue = [&](const Collective& call) {
    return !call.is_finished && elapsed(call.time, ending.time) >= kShortestStall;
  };
  const auto is_pytorchs = [](const Frame& frame) {
    return contains(frame.function, "ProcessGroupNCCL::");
  };
  const Stack& crash = ending.crash_stack;
  return ending.crashed() && ending.code == kAbortSignal &&
         ((crash.python_inferred && !ledger.calls.empty() && is_overdue(ledger.calls.back())) ||
          std::ranges::any_of(crash.native_frames(), is_pytorchs));
}

std::string Process::variable(const std::string& name) const {
  return environment.contains(name) ? environment.at(name) : "";
}

std::vector<std::string> Process::cell_lines(const Frame& frame) const {
  if (notebook_cells.count(frame.file) != 1) return {};
  return split(notebook_cells.find(frame.file)->second, '\n');
}

Process analyse(const Trace& trace, Symbols& symbols, const os::Instant& now,
                std::optional<format::Time> passed_on) {
  const format::ProcessRecord& record = trace.process;
  TraceSymbols names(trace, symbols);
  Process process;
  process.trace_path = trace.path;
  process.pid = record.pid;
  process.parent_pid = record.parent_pid;
  process.host = trace.text(record.host);
  process.ran_on_windows = trace.note(format::NoteKind::kWindows) != nullptr;
  place_in_job(trace, now, process);
  process.executable = trace.text(record.executable);
  process.arguments = split(trace.text(record.arguments), '\0');
  process.directory = trace.text(record.directory);
  process.settings = record.settings;
  process.driver_version = record.driver_version;
  process.newest_cuda_asked = record.newest_cuda_asked;
  process.memory_kills = record.memory_kills;
  read_notes(trace, process);
  for (const auto& [file, cell] : trace.notebook_cells) {
    if (cell.source.size != 0) process.notebook_cells.emplace(cell.name(), trace.text(cell.source));
  }

  process.began = record.loaded != 0 ? record.loaded : record.started;
  process.began_unix_ns = trace.unix_ns(process.began);
  identify(trace, process);
  process.signals = find_signals(trace, names);
  process.caught = find_caught(trace, names);
  const auto quoted = std::ranges::find(process.caught, passed_on, &Caught::last);
  process.ending = find_ending(trace, names, now, process.signals, process.caught,
                               quoted != process.caught.end() ? &*quoted : nullptr);
  process.activity = find_activity(trace, names, process.ending);
  process.ledger = find_ledger(trace, names);
  process.position = find_position(trace, names, process);
  process.evidence = find_evidence(trace, names);
  process.errors = judge_errors(trace, names, process.ending, process.evidence);
  process.has_dropped_errors = trace.section(format::Section::kErrors).dropped != 0;
  process.has_every_error = !process.has_dropped_errors && !trace.has_lost_records;
  process.failure = choose_failure(process.errors, process.ending);
  if (needs_window(process)) {
    process.window = find_window(trace, names, process.has_fault() ? &*trace.fault : nullptr);
  }
  process.memory = find_memory(trace, names, process);
  if (process.has_fault()) find_clues(trace, names, process);
  rank_suspects(trace, names, process);
  process.grown_pools = find_grown_pools(trace, process);
  process.warnings = find_warnings(trace, process);
  return process;
}

}  // namespace gpushim
