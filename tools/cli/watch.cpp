#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <thread>
#include <utility>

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

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// It often runs on the job's own host, and may take a tenth of a core.
constexpr int kRestPerWork = 9;
// A launcher that restarts its ranks, or a script between two steps, has none alive for a moment.
constexpr Seconds kLongestGap{3};

Seconds read_interval(const Arguments& arguments) {
  const std::string text = arguments.value("--interval", "2");
  char* stop = nullptr;
  const double seconds = std::strtod(text.c_str(), &stop);
  const std::string_view unit = stop;
  if (!(seconds >= 0.1 && seconds <= 3600) || (!unit.empty() && unit != "s")) {
    throw std::runtime_error(
        fmt::format("--interval takes from 0.1 to 3600 seconds, not '{}'", text));
  }
  return Seconds(seconds);
}

bool is_live(const std::string& trace) { return identify_trace(trace) == TraceFile::kLive; }

// The newest run may have ended days ago, and must not pass for the job that is about to start.
std::string wait_for_run(Seconds interval) {
  const std::string root = trace_root();
  const std::vector<std::string> earlier = runs_in(root);
  bool has_said = false;
  for (std::vector<std::string> runs = earlier;; runs = runs_in(root)) {
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
      const bool is_new = std::ranges::count(earlier, *run) == 0;
      if (is_new || std::ranges::any_of(traces_in(*run), is_live)) return *run;
    }
    if (!std::exchange(has_said, true)) {
      complain(
          fmt::format("no job is being recorded in {}; waiting for one. `gpushim report` "
                      "shows the last that ended.",
                      root));
    }
    std::this_thread::sleep_for(interval);
  }
}

// Draws over its own last lines, and so leaves the terminal as it was, however it is stopped.
class Screen {
 public:
  void show(const Report& report) {
    if (is_terminal_) {
      const std::vector<std::string> lines =
          live_screen(report, table_, os::terminal_size(), wants_colour(stdout));
      std::cout << back_to_top() + joined(lines, "\x1b[K\n") + "\x1b[K\n\x1b[J";
      drawn_ = lines.size();
    } else {
      constexpr os::TerminalSize kLog = {200, 100};
      const std::vector<std::string> lines = live_screen(report, table_, kLog, false);
      // A log gets only the news.
      if (std::string now = state_of(report); std::exchange(state_, now) != now)
        std::cout << joined(lines, "\n") + "\n\n";
    }
    if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
  }

  void clear() {
    if (drawn_ != 0) std::cout << back_to_top() + "\x1b[J";
  }

 private:
  std::string back_to_top() const { return drawn_ != 0 ? fmt::format("\r\x1b[{}A", drawn_) : ""; }

  static std::string state_of(const Report& report) {
    const auto is_running = [](const Diagnosis& each) { return each.process.ending.is_running(); };
    const Verdict& verdict = report.verdict;
    return fmt::format("{} {} {} {}", verdict.id(), verdict.kind,
                       confidence_name(verdict.confidence),
                       std::ranges::count_if(report.processes, is_running));
  }

  const bool is_terminal_ = can_draw(stdout);
  view::LiveTable table_;
  size_t drawn_ = 0;
  std::string state_;
};

int watch(const Arguments& given) {
  const Seconds interval = read_interval(given);
  Arguments arguments = given;
  if (arguments.operands.empty()) arguments.operands = {wait_for_run(interval)};
  ChosenRun run = choose_run(arguments);
  // A folder of runs gets newer ones, and those are other jobs.
  std::vector<std::string> followed;
  for (const std::string& trace : run.traces) {
    const bool is_named = std::ranges::count(arguments.operands, trace) != 0;
    followed.push_back(is_named ? trace : std::filesystem::path(trace).parent_path().string());
  }
  followed.erase(std::unique(followed.begin(), followed.end()), followed.end());

  Screen screen;
  const bool can_change = Lookups::current() == nullptr;
  for (Clock::time_point alive; can_change;) {
    const Clock::time_point began = Clock::now();
    run.traces = find_traces(followed, false);
    if (std::ranges::any_of(run.traces, is_live)) {
      alive = began;
      // A trace that has only just been made cannot be read yet.
      const Report report = build_report(run.traces, run.invocation);
      if (!report.processes.empty()) screen.show(report);
    } else if (alive == Clock::time_point{} || began - alive > kLongestGap) {
      break;
    }
    std::this_thread::sleep_for(std::max<Seconds>(interval, kRestPerWork * (Clock::now() - began)));
  }
  screen.clear();
  const Report report = read_run(run);
  write_output({}, [&](std::ostream& out, bool colour) {
    write_text(report,
               {.colour = colour, .operands = run.operands, .now_unix_ns = os::now().unix_ns}, out);
  });
  return arguments.is_on("--check") && !report.verdict.is_healthy() ? 1 : 0;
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
                  {"--own", "Installed Python packages whose lines count as yours", "PACKAGE,..."},
                  {"--check", "When the job ends, exit with 1 unless the cause is `none`"}},
      .operands = {"PATH",
                   "A run; by default the newest that is running, or else the next to start"},
      .run = watch,
  };
}

}  // namespace gpushim::cli
