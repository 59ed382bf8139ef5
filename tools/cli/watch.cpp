#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include "tools/base/escape.h"
#include "tools/base/lookups.h"
#include "tools/base/words.h"
#include "tools/cli/chosen_run.h"
#include "tools/cli/output.h"
#include "tools/output/text/live.h"
#include "tools/output/text/text.h"
#include "tools/trace/load.h"
#include "tools/trace/runs.h"

namespace gpushim::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// It often runs on the job's own host, and may take a tenth of a core.
constexpr int kRestPerWork = 9;
// Nothing says that a job is over. A script has no live trace while its next step imports a
// framework, nor a launcher while it restarts failed ranks.
constexpr Seconds kGapAfterSuccess{30};
constexpr Seconds kGapAfterFailure{5};

Seconds read_interval(const Arguments& arguments) {
  const std::string text = arguments.value("--interval", "2");
  char* stop = nullptr;
  const double seconds = std::strtod(text.c_str(), &stop);
  const std::string_view unit = stop;
  const bool is_in_range = seconds >= 0.1 && seconds <= 3600;
  if (!is_in_range || (!unit.empty() && unit != "s")) {
    throw std::runtime_error(
        fmt::format("--interval takes from 0.1 to 3600 seconds, not '{}'", text));
  }
  return Seconds(seconds);
}

bool is_live(const std::string& trace) { return identify_trace(trace) == TraceFile::kLive; }

// Those of the folder itself, if it is a run, and of the runs in it, oldest first.
std::vector<std::string> traces_under(const std::string& folder) {
  std::vector<std::string> traces = traces_in(folder);
  for (const std::string& run : runs_in(folder))
    std::ranges::copy(traces_in(run), std::back_inserter(traces));
  return traces;
}

// The newest run may have ended days ago, and must not pass for the job that is about to start. The
// name is a folder of runs, or a run that has no trace yet.
std::string wait_for_run(const std::string& name, Seconds interval) {
  std::vector<std::string> traces = traces_under(resolve_run_name(name));
  const std::set<std::string> earlier(traces.begin(), traces.end());
  for (bool has_said = false;; traces = traces_under(resolve_run_name(name))) {
    for (auto trace = traces.rbegin(); trace != traces.rend(); ++trace) {
      if (!earlier.contains(*trace) || is_live(*trace))
        return fs::path(*trace).parent_path().string();
    }
    if (!std::exchange(has_said, true)) {
      complain(fmt::format("no job is being recorded in {}; waiting for one{}", name,
                           earlier.empty() ? "" : ". `gpushim report` shows the last that ended."));
    }
    std::this_thread::sleep_for(interval);
  }
}

// A requeued job, or a launcher's restart, adds to the traces of the attempt that failed.
std::vector<std::string> since_failure(const Report& report) {
  const uint64_t failed = report.subject().unix_ns(report.subject().ending.time);
  std::vector<std::string> traces;
  for (const Diagnosis& each : report.processes) {
    const Process& process = each.process;
    const bool is_later = each.role == Role::kOtherStart &&
                          (process.ending.is_running() || process.began_unix_ns > failed);
    if (is_later && !process.trace_path.empty()) traces.push_back(process.trace_path);
  }
  return traces;
}

// It changes no mode of the terminal, which is therefore as it was however this is stopped.
class Screen {
 public:
  void show(const Report& report, const std::string& note) {
    if (is_terminal_) {
      const os::TerminalSize size = os::terminal_size();
      // What was on the screen goes to the scrollback.
      if (!std::exchange(has_drawn_, true)) std::cout << std::string(size.rows, '\n');
      std::string frame = "\x1b[H";
      for (const std::string& line : live_screen(report, note, table_, size, wants_colour(stdout)))
        frame += "\x1b[K" + line + '\n';
      std::cout << frame + "\x1b[J";
    } else {
      constexpr os::TerminalSize kLog = {200, 100};
      const std::vector<std::string> lines = live_screen(report, note, table_, kLog, false);
      // A log gets only the news.
      if (const std::string now = state_of(report); std::exchange(state_, now) != now)
        std::cout << joined(lines, "\n") + "\n\n";
    }
    if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
  }

  void clear() const {
    if (has_drawn_) std::cout << "\x1b[H\x1b[K\n\x1b[J\x1b[H";
  }

 private:
  static std::string state_of(const Report& report) {
    const auto is_running = [](const Diagnosis& each) { return each.process.ending.is_running(); };
    const Verdict& verdict = report.verdict;
    return fmt::format("{} {} {} {}", verdict.id(), verdict.kind,
                       confidence_name(verdict.confidence),
                       std::ranges::count_if(report.processes, is_running));
  }

  const bool is_terminal_ = can_draw(stdout);
  view::LiveTable table_;
  bool has_drawn_ = false;
  std::string state_;
};

void follow(const std::vector<std::string>& paths, const Invocation& invocation, Seconds interval) {
  Screen screen;
  for (std::optional<Clock::time_point> alive;;) {
    const Clock::time_point began = Clock::now();
    const std::vector<std::string> traces = find_traces(paths, false);
    const bool is_alive = std::ranges::any_of(traces, is_live);
    if (is_alive) alive = began;
    if (!alive) break;
    Report report = build_report(traces, invocation);
    std::string note;
    if (!report.processes.empty() && view::has_later_attempt(report)) {
      note = "An earlier attempt failed: " + clipped(report.verdict.summary, 150);
      report = build_report(since_failure(report), invocation);
    }
    if (!is_alive) {
      if (began - *alive > (report.verdict.is_healthy() ? kGapAfterSuccess : kGapAfterFailure))
        break;
      note = "No process is using CUDA. Waiting a little, in case the job starts another.";
    }
    // A trace that has only just been made cannot be read yet.
    if (!report.processes.empty()) screen.show(report, note);
    std::this_thread::sleep_for(std::max<Seconds>(interval, kRestPerWork * (Clock::now() - began)));
  }
  screen.clear();
}

int watch(const Arguments& given) {
  const Seconds interval = read_interval(given);
  Arguments arguments = given;
  if (arguments.operands.empty()) arguments.operands = {trace_root()};
  if (arguments.operands.size() == 1) {
    std::string& name = arguments.operands[0];
    std::error_code error;
    if (!fs::is_regular_file(name, error) && traces_in(resolve_run_name(name)).empty())
      name = wait_for_run(name, interval);
  }
  ChosenRun run = choose_run(arguments);
  const bool is_bundle = Lookups::current() != nullptr;
  if (!is_bundle) {
    follow(arguments.operands, run.invocation, interval);
    run = choose_run(arguments);
  }
  const Report report = read_run(run);
  write_output({}, [&](std::ostream& out, bool colour) {
    write_text(report,
               {.colour = colour, .operands = run.operands, .now_unix_ns = os::now().unix_ns}, out);
  });
  return 0;
}

}  // namespace

Command watch_command() {
  return {
      .name = "watch",
      .summary = "Follow a running job: each rank's progress, memory and line, and any failure",
      .examples =
          "  gpushim watch\n"
          "  gpushim watch slurm-4711 --interval 10",
      .options = {{"--interval", "How often to look; by default every 2 seconds", "SECONDS"},
                  {"--own", "Installed Python packages whose lines count as yours", "PACKAGE,..."}},
      .operands = {"PATH",
                   "A run; by default the newest that is running, or else the next to start"},
      .run = watch,
  };
}

}  // namespace gpushim::cli
