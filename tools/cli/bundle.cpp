// A bundle holds the answers to the lookups that a report makes, so it is filled by making every
// report that could be asked of it.
#include "tools/trace/bundle.h"

#include <filesystem>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "shim/format/layout.h"
#include "tools/base/words.h"
#include "tools/cli/chosen_run.h"
#include "tools/cli/output.h"
#include "tools/cli/status_line.h"
#include "tools/diagnosis/job/pick.h"
#include "tools/output/html/html.h"
#include "tools/output/json/json.h"
#include "tools/output/text/manifest.h"
#include "tools/output/text/text.h"
#include "tools/trace/load.h"

namespace gpushim::cli {
namespace {

// Beyond it, one process stands for all those to which the same thing happened.
constexpr size_t kFewProcesses = 32;

void make_reports(const Report& report, bool with_all_formats) {
  std::ostream nowhere(nullptr);
  write_text(report, {}, nowhere);
  write_text(report, {.full = true}, nowhere);
  if (!with_all_formats) return;
  write_json(report, nowhere);
  write_html(report, nowhere);
}

// The exports name every frame.
void name_native_frames(const std::string& path, bool is_whole, Symbols& symbols) {
  const Trace trace = is_whole ? load_trace(path) : load_end_of_trace(path);
  TraceSymbols names(trace, symbols);
  for (format::Id id = 1; id <= trace.native_frames.size(); ++id) {
    const NativeCall* call = names.stack({id, 0}).native;
    call->module->frames_at(call->offset);
  }
}

void make_each_processes_report(Report& report) {
  const bool are_few = report.processes.size() <= kFewProcesses;
  const size_t subject = report.subject_index;
  const Verdict verdict = report.verdict;
  StatusLine status;
  for (const Group& group : report.groups) {
    for (const size_t member : view::first(group.members, are_few ? SIZE_MAX : 1)) {
      status.reading(member, report.processes.size());
      const std::string& path = report.processes[member].process.trace_path;
      if (!path.empty()) name_native_frames(path, are_few, *report.symbols);
      focus_on(member, report);
      make_reports(report, are_few);
      report.subject_index = subject;
      report.verdict = verdict;
    }
  }
  report.is_picked = false;
}

// The run's name comes from a trace, and so could be any path.
std::string default_name(const Report& report) {
  std::string name = report.run_names.size() == 1 ? *report.run_names.begin() : "runs";
  const auto is_unsafe = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '-' && letter != '_';
  };
  std::ranges::replace_if(name, is_unsafe, '_');
  return (name.empty() || name[0] == '-' ? "run" + name : name) + ".bundle.gz";
}

// A full disk must not cost the bundle that had this name.
void write_bundle(const std::string& path, const std::string& bytes) {
  namespace fs = std::filesystem;
  const auto write = [&](const std::string& to) {
    write_output(to, [&](std::ostream& out, bool /*colour*/) { out << bytes; });
  };
  std::error_code error;
  if (path == "-" || path.ends_with(format::kExtension) ||
      !fs::is_regular_file(fs::symlink_status(path, error)))
    return write(path);
  const std::string temporary = fmt::format("{}.{}.part", path, os::own_pid());
  try {
    write(temporary);
    fs::rename(temporary, path);
  } catch (const std::runtime_error&) {
    fs::remove(temporary, error);
    throw;
  }
}

int bundle(const Arguments& arguments) {
  for (const std::string& path : arguments.operands) {
    if (is_bundle(path)) throw std::runtime_error(path + " is a bundle already");
  }
  const bool is_piped =
      arguments.value("--output") == "-" || arguments.value("--output") == "/dev/stdout";
  if (is_piped && os::prepare_terminal(stdout))
    throw std::runtime_error("a bundle is not text: send standard output to a file");
  const Lookups recording;
  Report report = read_run(choose_run(arguments));
  make_reports(report, true);
  make_each_processes_report(report);
  const std::string bytes = bundle_bytes(recording.answers());

  std::FILE* const stream = is_piped ? stderr : stdout;
  std::ostream& messages = is_piped ? std::cerr : std::cout;
  // A pipe that closes would end this before the bundle is written, so one gets the list
  // afterwards.
  std::ostringstream later;
  Page page(os::prepare_terminal(stream) ? messages : later, wants_colour(stream));
  write_manifest(report, recording.answers(), arguments.is_on("--full"), page);
  const std::string output = is_piped ? "-" : arguments.value("--output", default_name(report));
  const std::string size = bytes_text(bytes.size());
  if (arguments.is_on("--dry-run")) {
    page.section("Size");
    page.line(size + ". Nothing was written.");
  } else {
    write_bundle(output, bytes);
    page.section("Wrote");
    page.line(fmt::format("{} ({}). Nothing was sent anywhere.",
                          is_piped ? "standard output" : output, size));
    if (!is_piped)
      page.line("To read it on any machine: gpushim report " + operands_text({output}));
  }
  messages << later.str();
  return 0;
}

}  // namespace

Command bundle_command() {
  return {
      .name = "bundle",
      .summary = "Pack a run into one small file, to share or to read on another machine",
      .examples =
          "  gpushim bundle\n"
          "  gpushim bundle slurm-4711 --dry-run --full\n"
          "  kubectl exec trainer-0 -- gpushim bundle -o - > run.bundle.gz",
      .options = {{"-o,--output", "By default RUN.bundle.gz; - is standard output", "FILE"},
                  {"-n,--dry-run", "Only list what it would hold"},
                  {"--full", "List each line of source, variable and exception's message"},
                  {"--own", "Installed Python packages whose lines count as yours", "PACKAGE,..."},
                  {"--all", "Merge all the runs in a folder, instead of taking the newest"}},
      .operands = {"PATH", "As for `gpushim report`; by default the newest run"},
      .run = bundle,
  };
}

}  // namespace gpushim::cli
