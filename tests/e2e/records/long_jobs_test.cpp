// The end of a long job is recorded as well as its start, and nothing ever has another's name.
#include <csignal>
#include <random>
#include <thread>

#include "tests/e2e/harness/job.h"
#include "tools/facts/rank.h"
#include "tools/facts/window.h"
#include "tools/trace/load.h"

namespace e2e {
namespace {

namespace format = gpushim::format;
using format::kLost;
using gpushim::Trace;
using testing::HasSubstr;

Path script(const char* name) { return built("tests/clients") / "scripts" / name; }

// Compares a trace of long_random.py with what each launch's shape says of it.
class Model {
 public:
  explicit Model(const Trace& trace) : trace_(trace), symbols_(trace, all_symbols_) {}

  void check() {
    EXPECT_EQ(trace_.damage, "");
    for (const format::EventRecord& event : trace_.events) {
      if (event.kind != format::EventKind::kLaunch) continue;
      check_launch(event.detail.launch.kernel, event.detail.launch.shape, event.stacks);
    }
    for (const format::GraphNodeRecord& node : trace_.graph_nodes) {
      if (node.kind == format::EventKind::kLaunch && node.shape.grid[0] != 0) {
        check_launch(node.kernel, node.shape, node.stacks);
      }
    }
    // A live reader's copy of the events is older than its copy of the heap.
    if (trace_.is_live) return;
    const format::FaultRecord* fault = trace_.fault ? &*trace_.fault : nullptr;
    for (const gpushim::Suspect& suspect : find_window(trace_, symbols_, fault).suspects) {
      ++unfinished;
      EXPECT_FALSE(suspect.is_dropped || suspect.stack.is_dropped) << suspect.label();
      EXPECT_TRUE(suspect.kernel && suspect.stack.python && suspect.stack.native);
    }
    for (const format::MemorySiteRecord& site : trace_.memory_sites) {
      // A kill can fall between the owner's count and the site's.
      if (site.holding.live.blocks == 0 || (site.owner != 0 && site.time == 0 && !fault)) continue;
      ASSERT_TRUE(site.stacks.python != kLost && site.stacks.native != kLost);
      const uint64_t size = uint64_t{256} * (number_at(site.stacks) % 1000 + 1);
      EXPECT_EQ(site.holding.live.bytes % size, 0);
      blocks += site.holding.live.blocks;
    }
  }

  size_t whole = 0;
  size_t unfinished = 0;
  uint64_t blocks = 0;

 private:
  static std::string name_of(uint32_t number) {
    if (number == 60000) return "guilty";
    std::string digits;
    while (digits.size() < 500) digits += std::to_string(number);
    return "k" + std::to_string(number) + "_" + digits.substr(0, number * 7 % 500);
  }

  uint32_t number_at(format::Stacks stacks) {
    const gpushim::PythonCall& call = *symbols_.stack(stacks).python;
    const auto number = static_cast<uint32_t>(std::stoul(call.file->substr(4)));
    EXPECT_EQ(*call.function, "forward");
    EXPECT_EQ(call.line, number % 50 + 1);
    return number;
  }

  // Two steps have the same return address just if they have the same bit.
  void expect_path(format::Id stack, uint32_t path) {
    std::array<uint64_t, 2> addresses{};
    const format::NativeFrameRecord* frame = trace_.native_frames.find(stack);
    for (int bit = 11; bit >= 0; --bit) {
      ASSERT_NE(frame, nullptr);
      frame = trace_.native_frames.find(frame->caller);
      ASSERT_NE(frame, nullptr);
      uint64_t& address = addresses.at(path >> bit & 1);
      if (address == 0) address = frame->address;
      ASSERT_EQ(frame->address, address);
    }
    EXPECT_NE(addresses[0], addresses[1]);
  }

  void check_launch(format::Id kernel, const format::Shape& shape, format::Stacks stacks) {
    if (testing::Test::HasFailure()) return;
    ASSERT_TRUE(kernel != 0 && stacks.native != 0 && stacks.python != 0);
    if (kernel != kLost) {
      EXPECT_EQ(trace_.text(trace_.kernels.find(kernel)->name), name_of(shape.grid[1]));
    }
    if (stacks.python != kLost) {
      EXPECT_EQ(number_at(stacks), shape.grid[0]);
    }
    if (stacks.native != kLost) expect_path(stacks.native, shape.shared_bytes);
    whole += kernel != kLost && stacks.python != kLost && stacks.native != kLost ? 1 : 0;
  }

  const Trace& trace_;
  gpushim::Symbols all_symbols_;
  gpushim::TraceSymbols symbols_;
};

Child start_random(Job& job, int seed, int steps) {
  return job.start(
      {"python3", "-B", script("long_random.py"), built("tests/clients") / "libdeep.so",
       std::to_string(seed), std::to_string(steps)},
      {.env = {{"GPUSHIM_TRACE_SIZE", "1M"}, {"CUDASIM_FAULT", "kernel=guilty"}},
       .ending = steps != 0 ? exits(1) : dies_of(SIGKILL)});
}

TEST(RandomLongJob, ListsTheGuiltyLaunchWithItsNameAndLine) {
  for (int seed = 1; seed <= 4 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Job job;
    const Output output = start_random(job, seed, 3000).finish();
    const Trace trace = gpushim::load_trace(job.traces().at(0));
    Model model(trace);
    model.check();
    EXPECT_EQ(model.blocks, output.number("blocks"));
    // Or else nothing was ever reclaimed.
    EXPECT_GT(trace.section(format::Section::kLaunchSites).dropped, output.number("launches") / 2);
    EXPECT_GT(trace.section(format::Section::kMemorySites).dropped, 0);

    const Json process = job.process();
    EXPECT_EQ(process["launches"], output.number("launches"));
    const Json& suspects = process["suspects"];
    const auto guilty =
        std::ranges::find(suspects, "guilty", [](auto& it) { return it["kernel"]; });
    ASSERT_NE(guilty, suspects.end());
    const Json& line = (*guilty)["stack"]["python"][0];
    EXPECT_EQ(line["file"], "gen_" + std::to_string(output.number("guilty")) + ".py");
    EXPECT_EQ(line["line"], output.number("guilty") % 50 + 1);
  }
}

TEST(RandomLongJob, IsRightWhileItRunsAndAfterAKill) {
  std::mt19937 random(1);
  size_t whole = 0;
  size_t unfinished = 0;
  for (int seed = 1; seed <= 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Job job;
    Child child = start_random(job, seed, 0);
    child.wait_for();
    const auto check = [&] {
      const Trace trace = gpushim::load_trace(job.traces().at(0));
      Model model(trace);
      model.check();
      whole += model.whole;
      unfinished += model.unfinished;
    };
    check();
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 50'000));
    child.signal(SIGKILL);
    child.finish();
    check();
  }
  EXPECT_GT(whole, 20 * 100);
  EXPECT_GT(unfinished, 20);
}

TEST(ThreadsThatFillTheHeap, LoseNoLaunchAndMixNoNames) {
  Job job;
  const Output output = job.run(client("churn", "fills_the_heap", {"50000"}),
                                {.env = {{"GPUSHIM_TRACE_SIZE", "1M"}}});
  const Trace trace = gpushim::load_trace(job.traces().at(0));
  size_t named = 0;
  for (const format::EventRecord& event : trace.events) {
    const format::LaunchDetail& launch = event.detail.launch;
    if (event.kind != format::EventKind::kLaunch || launch.kernel == kLost) continue;
    const uint32_t grid = launch.shape.grid[0];
    ASSERT_EQ(trace.text(trace.kernels.find(launch.kernel)->name),
              std::to_string(grid) + std::string(grid % 400 + 1, '_'));
    ++named;
  }
  EXPECT_GT(named, 100);
  EXPECT_GT(trace.section(format::Section::kLaunchSites).dropped, 40'000);
  EXPECT_EQ(job.process()["launches"], output.number("launches"));
}

TEST(AKernelThatComesBack, IsNotTakenForNew) {
  Job job;
  job.run({"python3", "-B", "-c", R"py(from sim_driver import *
module = start()
def launch(name): cuda.cuLaunchKernel(kernel(module, name), 1, 1, 1, 1, 1, 1, 0, None, None, None)
launch("early")
for number in range(20000): launch(f"k{number}"); launch(f"k{number}")
cuda.cuCtxSynchronize()
launch("early"); launch("guilty"); exit(cuda.cuCtxSynchronize() != 0))py"},
          {.env = {{"GPUSHIM_TRACE_SIZE", "1M"},
                   {"CUDASIM_FAULT", "kernel=guilty"},
                   {"PYTHONPATH", script("")}},
           .ending = exits(1)});
  const Json suspects = job.process()["suspects"];
  EXPECT_EQ(each(suspects, "kernel"), (Command{"early", "guilty"}));
  EXPECT_EQ(suspects[0]["oddities"], Json::array());
  EXPECT_EQ(suspects[1]["oddities"], Json::array({"first launch of this kernel"}));
}

TEST(AFunctionTooLargeForTheHeap, LosesOnlyItsLine) {
  Job job;
  job.run({"python3", "-B", "-c", R"py(from sim_driver import *
arguments = kernel(start(), "guilty"), 1, 1, 1, 1, 1, 1, 0, None, None, None
exec(compile("x = len('')\n" * 50000 + "cuda.cuLaunchKernel(*arguments)", "huge.py", "exec"))
exit(cuda.cuCtxSynchronize() != 0))py"},
          {.env = {{"GPUSHIM_TRACE_SIZE", "1M"},
                   {"CUDASIM_FAULT", "kernel=guilty"},
                   {"PYTHONPATH", script("")}},
           .ending = exits(1)});
  const Json frames = job.process()["suspects"][0]["stack"]["python"];
  EXPECT_EQ(frames[0]["file"], "huge.py");
  EXPECT_EQ(frames[0]["line"], nullptr);
  EXPECT_EQ(frames[1]["line"], 3);
}

class Sizes : public testing::Test {
 protected:
  // Gives the process, after checking its last launch.
  Json run(const Command& arguments, const char* trace_size = "16M") {
    Command command = {"python3", "-B", script("long_sizes.py")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    job.run(command,
            {.env = {{"CUDASIM_FAULT", "kernel=guilty"}, {"GPUSHIM_TRACE_SIZE", trace_size}},
             .ending = exits(1)});
    const Json report = job.report();
    EXPECT_EQ(report["warnings"], Json::array());
    Json process = report["processes"][0];
    const Json& last = process["suspects"].back();
    EXPECT_EQ(last["kernel"], "guilty_and_new");
    const std::string source = read_file(script("long_sizes.py"));
    const std::string_view above(source.data(), source.find("# the guilty line"));
    EXPECT_EQ(last["stack"]["python"][0]["line"], std::ranges::count(above, '\n') + 1);
    EXPECT_FALSE(last["stack"]["native"].empty());
    EXPECT_EQ(process["failure"]["stack"]["python"][0]["function"], "last_step");
    return process;
  }

  static uint64_t sum(const Json& rows, const char* member) {
    uint64_t total = 0;
    for (const Json& row : rows) total += row[member].get<uint64_t>();
    return total;
  }

  Job job;
};

TEST_F(Sizes, KernelsLaunched) { EXPECT_EQ(run({"kernels", "200000"})["launches"], 200'001); }

TEST_F(Sizes, LaunchesWhoseDetailWasDroppedAreShownAsOthers) {
  EXPECT_EQ(run({"kernels", "20000"}, "1M")["kernels"][0]["dropped"], true);
  EXPECT_THAT(job.text({"--full"}),
              testing::AllOf(HasSubstr("(dropped from the trace)"), HasSubstr("may be too low")));
  std::istringstream folded(job.gpushim({"export", "--format", "folded"}).out);
  uint64_t total = 0;
  for (std::string line; std::getline(folded, line);)
    total += std::stoul(line.substr(line.rfind(' ')));
  EXPECT_EQ(total, 20'001);
}

TEST_F(Sizes, KernelsLookedUp) { EXPECT_EQ(run({"lookups", "200000"})["launches"], 1); }
TEST_F(Sizes, LongNames) { EXPECT_EQ(run({"long_names", "10000"})["launches"], 10'001); }
TEST_F(Sizes, Functions) { EXPECT_EQ(run({"functions", "100000"})["launches"], 100'001); }
TEST_F(Sizes, Contexts) { EXPECT_EQ(run({"resets", "300"}, "1M")["suspects"].size(), 1); }

TEST_F(Sizes, AllocationSitesThatComeAndGo) {
  const Json memory = run({"passing_allocations", "100000"})["memory"][0];
  const Json& lasting = memory["sites"][0];
  EXPECT_EQ(lasting["live_bytes"], 1 << 20);
  EXPECT_EQ(lasting["stack"]["python"][0]["file"], "gen_7.py");
  EXPECT_EQ(memory["owners"][0]["allocations"], 100'000);
}

TEST_F(Sizes, MoreLiveAllocationSitesThanFitKeepTheLargestAndAddUp) {
  run({"lasting_allocations", "1000"}, "1M");
  const Trace trace = gpushim::load_trace(job.traces().at(0));
  uint64_t total = 0;
  for (const format::MemorySiteRecord& site : trace.memory_sites) {
    if (site.device != 0) total += site.holding.live.bytes;
  }
  EXPECT_EQ(total, 999 * 512 + (1 << 20));
  const Json sites = job.process()["memory"][0]["sites"];
  EXPECT_EQ(sites[0]["stack"]["python"][0]["file"], "gen_7.py");
  EXPECT_EQ(sites[1]["stack"]["dropped"], true);
}

TEST_F(Sizes, TheOldestOfAServersGraphsIsWhole) {
  const Json process = run({"capture_model", "100"});
  EXPECT_EQ(process["window"]["incomplete"], false);
  EXPECT_EQ(sum(process["suspects"], "count"), 1001);
  EXPECT_EQ(process["suspects"][1]["kernel"], "guilty_node");
  EXPECT_EQ(process["suspects"][1]["stack"]["python"][1]["function"], "work");
}

TEST_F(Sizes, AGraphThatWasDroppedIsStillASuspect) {
  const Json process = run({"capture_model", "30"}, "1M");
  EXPECT_EQ(process["window"]["incomplete"], true);
  EXPECT_EQ(process["suspects"][0]["label"], "(graph nodes dropped)");
  EXPECT_EQ(job.report()["verdict"]["location"], nullptr);
  EXPECT_THAT(job.text(), HasSubstr("(graph nodes dropped)"));
}

TEST_F(Sizes, AGraphThatWasDestroyedTakesNoRoom) {
  run({"large_graph_then_kernels", "3000"}, "1M");
  const Trace trace = gpushim::load_trace(job.traces().at(0));
  EXPECT_GT(trace.kernels.size(), 2500);
}

TEST_F(Sizes, AShapeThatChangesAtEveryStepAddsOnlySoManyNodes) {
  EXPECT_EQ(run({"new_shapes", "20000"}, "1M")["suspects"].size(), 1 + 64 + 1);
}

TEST_F(Sizes, CollectivesStayCounted) {
  run({"collectives", "30000"}, "1M");
  const Trace trace = gpushim::load_trace(job.traces().at(0));
  EXPECT_GT(trace.dropped_collectives, 5000);
  EXPECT_EQ(gpushim::count_collectives(trace), 10'000);
}

TEST_F(Sizes, UnfinishedWorkThatDoesNotFitIsMarked) {
  const Json process = run({"long_names", "1000", "unwaited"}, "1M");
  EXPECT_EQ(sum(process["suspects"], "count"), 1001);
  EXPECT_EQ(process["suspects"][0]["label"], "(name dropped)");
  EXPECT_THAT(job.text(), HasSubstr("had no room for the names"));
}

}  // namespace
}  // namespace e2e
