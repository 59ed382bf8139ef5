// Nothing is lost to a kill, or to a reader that comes early.
#include <csignal>
#include <numeric>
#include <random>
#include <thread>

#include "tests/e2e/clients/busy.h"
#include "tests/e2e/harness/job.h"
#include "tools/diagnosis/job/report.h"
#include "tools/trace/load.h"

namespace e2e {
namespace {

namespace format = gpushim::format;
namespace fs = std::filesystem;
using gpushim::Trace;

const Options kUntilKilled = {.env = {{"GPUSHIM_TRACE_SIZE", "1MiB"},
                                      {"GPUSHIM_RUN", "run"},
                                      {"CUDASIM_DEVICES", "2"},
                                      {"CUDASIM_FAULT", "kernel=bad"}},
                              .ending = dies_of(SIGKILL)};

bool is_whole(const Trace& trace, const format::LaunchDetail& launch) {
  const format::KernelRecord* kernel = trace.kernels.find(launch.kernel);
  if (kernel == nullptr) return false;
  const auto [x, y, z] = launch.shape.grid;
  const std::string_view name = trace.text(kernel->name);
  return name == "bad" || (name == "kernel_" + std::to_string(busy::kernel_number(x, y)) &&
                           z == 1 && launch.shape.shared_bytes == busy::shared_bytes(x, y));
}

// Returns how many launches it checked.
size_t expect_whole(const Trace& trace) {
  EXPECT_EQ(trace.damage, "");
  size_t launches = 0;
  std::map<uint32_t, const format::EventRecord*> previous;
  for (const format::EventRecord& event : trace.events) {
    if (event.kind != format::EventKind::kLaunch) continue;
    const format::EventRecord* before = std::exchange(previous[event.thread], &event);
    const bool is_in_order =
        before == nullptr || (before->time <= event.time && before->entered <= event.entered);
    if (!is_whole(trace, event.detail.launch) || !is_in_order ||
        (event.left != 0 && event.left < event.entered) || trace.stream(event.stream) == nullptr ||
        trace.native_frames.find(event.stacks.native) == nullptr ||
        trace.call_name(event.entry_point) != "cuLaunchKernel") {
      ADD_FAILURE() << "event " << &event - trace.events.data() << " is half-written";
      break;
    }
    ++launches;
  }
  for (const format::ErrorRecord& error : trace.errors) {
    if (error.first.kind != format::EventKind::kLaunch) continue;
    const format::LaunchDetail& last = error.latest[error.count % 2].detail.launch;
    EXPECT_TRUE(is_whole(trace, error.first.detail.launch) && is_whole(trace, last));
    if (trace.is_live && last.shape.grid[0] == 1) continue;
    EXPECT_EQ(last.shape.grid[0], error.count);
  }
  return launches;
}

uint64_t refusals_in(const Trace& trace) {
  for (const format::ErrorRecord& error : trace.errors) {
    if (error.first.kind == format::EventKind::kLaunch) return error.count;
  }
  return 0;
}

struct Seen {
  size_t launches = 0;
  size_t refusals = 0;
  size_t faults = 0;
  size_t wrapped_rings = 0;
};

// One kill in ten falls while the trace is being made.
void kill_once(int round, std::mt19937& random, Seen& seen) {
  Job job;
  const bool is_early = round % 10 == 0;
  Child child =
      job.start(client("busy", "works_until_killed", {round % 10 == 1 ? "3" : "0"}), kUntilKilled);
  if (is_early) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!fs::exists(job.trace_folder() / "run") && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  } else {
    child.wait_for(round % 100 == 1 ? "faulted=1\n" : "ready=1\n");
  }
  std::this_thread::sleep_for(std::chrono::microseconds(random() % (is_early ? 500 : 3000)));
  child.signal(SIGKILL);
  const Output output = child.finish();

  const std::vector<Path> traces = job.traces();
  if (is_early && traces.empty()) return;
  ASSERT_EQ(traces.size(), 1);
  const Trace trace = gpushim::load_trace(traces[0]);
  EXPECT_FALSE(trace.is_live);
  seen.launches += expect_whole(trace);
  if (output.out.find("refused=") != std::string::npos) {
    ++seen.refusals;
    EXPECT_GE(refusals_in(trace), output.number("refused"));
  }
  const bool has_faulted = output.out.find("faulted=") != std::string::npos;
  if (has_faulted) {
    ++seen.faults;
    EXPECT_EQ(trace.fault.value_or(format::FaultRecord{}).code, 700);
  }
  const format::SectionHeader& chunks = trace.section(format::Section::kChunks);
  seen.wrapped_rings += chunks.count == chunks.capacity ? 1 : 0;
  if (round % 50 <= 1) {
    EXPECT_EQ(gpushim::build_report({traces[0]}).verdict.id(),
              trace.fault ? "kernel-fault" : "killed");
  }
}

TEST(Kills, AThousandLeaveWholeTraces) {
  std::mt19937 random(1);
  Seen seen;
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    kill_once(round, random, seen);
  }
  EXPECT_GT(seen.launches, 0);
  EXPECT_GT(seen.refusals, 0);
  EXPECT_GE(seen.faults, 10);
  RecordProperty("launches", std::to_string(seen.launches));
  RecordProperty("wrapped_rings", std::to_string(seen.wrapped_rings));
}

TEST(LiveTrace, IsWholeWhileItsRingGoesRound) {
  Job job;
  Child child = job.start(client("busy", "works_until_killed", {"0"}), kUntilKilled);
  child.wait_for();
  const std::string path = job.traces().at(0);
  size_t launches = 0;
  uint64_t calls = 0;
  // The ring holds a few thousand events.
  for (int reading = 0; (reading < 200 || calls < 100'000 || launches == 0) && !HasFailure();
       ++reading) {
    const Trace trace = gpushim::load_trace(path);
    ASSERT_TRUE(trace.is_live);
    launches += expect_whole(trace);
    const uint64_t before = std::exchange(
        calls, std::accumulate(trace.call_counts.begin(), trace.call_counts.end(), uint64_t{0}));
    EXPECT_GE(calls, before);
  }
  EXPECT_EQ(job.process()["ending"]["kind"], "running");
  child.signal(SIGKILL);
  child.finish();
  EXPECT_EQ(job.process()["ending"]["kind"], "vanished");
}

}  // namespace
}  // namespace e2e
