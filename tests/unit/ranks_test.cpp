// One report over the ranks of a distributed job.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <sstream>

#include "tests/unit/trace_builder.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/output/text/text.h"
#include "tools/trace/load.h"

namespace gpushim {
namespace {

using format::Ending;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::optional<Place> place_in(const std::map<std::string, std::string_view>& variables) {
  return find_place([&](const char* name) {
    return variables.contains(name) ? variables.at(name) : std::string_view();
  });
}

TEST(Place, ComesFromTheNearestLauncher) {
  const auto rank = [](const std::map<std::string, std::string_view>& variables) {
    const std::optional<Place> place = place_in(variables);
    return place ? std::to_string(place->rank) + "/" + std::to_string(place->size) : "none";
  };
  EXPECT_EQ(rank({{"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}}), "1/2");
  EXPECT_EQ(rank({{"SLURM_PROCID", "1"},
                  {"SLURM_STEP_NUM_TASKS", "2"},
                  {"RANK", "9"},
                  {"WORLD_SIZE", "16"}}),
            "9/16");
  EXPECT_EQ(rank({{"OMPI_COMM_WORLD_RANK", "2"}, {"OMPI_COMM_WORLD_SIZE", "4"}}), "2/4");
  EXPECT_EQ(rank({{"PMI_RANK", "3"}, {"PMI_SIZE", "4"}}), "3/4");
  EXPECT_EQ(rank({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}}), "none");
  EXPECT_EQ(rank({{"RANK", "0"}, {"WORLD_SIZE", "1"}}), "none");
  EXPECT_EQ(rank({{"RANK", "-1"}}), "none");
}

TEST(Ranges, FoldRunsOfNumbers) {
  EXPECT_EQ(ranges_text({0, 1, 2, 5, 7, 8}, 4), "0-2, 5, 7-8");
  EXPECT_EQ(ranges_text({0, 1, 2, 5, 7, 8}, 1), "0-2 and 3 more");
}

class Ranks : public testing::Test {
 protected:
  // Two ranks to a host. Each is killed without a record unless the test says otherwise.
  TraceBuilder& add_rank(uint32_t rank, uint32_t size = 4) {
    TraceBuilder& trace = traces.emplace_back();
    trace.process.pid = 100 + static_cast<uint32_t>(traces.size());
    trace.process.parent_pid = 7;
    trace.process.host = trace.text("node" + std::to_string(rank / 2));
    trace.variable("RANK", std::to_string(rank));
    trace.variable("WORLD_SIZE", std::to_string(size));
    trace.launch("step");
    trace.end(Ending::kUnrecorded);
    return trace;
  }

  void SetUp() override {
    for (uint32_t rank = 0; rank < 4; ++rank) add_rank(rank);
  }

  void fault(size_t index, format::Time after, uint32_t line = 31) {
    TraceBuilder& trace = traces[index];
    trace.now += after;
    trace.fault("cuStreamSynchronize", 700, trace.python_stack({{"train.py", line, "step"}}));
    trace.end(Ending::kSignalled, kAbortSignal);
  }

  void end(size_t index, format::Time after, Ending ending, int32_t code) {
    traces[index].now += after;
    traces[index].end(ending, code);
  }

  void wait_at(size_t index, uint32_t line) {
    TraceBuilder& trace = traces[index];
    trace.enter("cuStreamSynchronize", trace.python_stack({{"train.py", line, "step"}}));
  }

  void wait_for_peers_at(size_t index, uint32_t line) {
    traces[index].launch("cross_device_reduce");
    wait_at(index, line);
  }

  // With `live_for`, the ranks that recorded no ending are running, that long after they started.
  const Report& judge(format::Time live_for = 0) {
    report = {};
    std::vector<Process> processes;
    for (const TraceBuilder& builder : traces) {
      Trace trace = builder.load();
      trace.is_live = live_for != 0;
      const os::Instant now = {"", 0, trace.process.started_unix_ns + live_for};
      processes.push_back(analyse(trace, *report.symbols, now));
    }
    complete_report(report, std::move(processes), {});
    return report;
  }

  std::vector<std::string> roles() const {
    std::vector<std::string> names;
    for (const Diagnosis& each : report.processes) names.emplace_back(role_name(each.role));
    return names;
  }

  std::string text() const {
    std::ostringstream out;
    write_text(report, {false, false}, out);
    return out.str();
  }

  std::deque<TraceBuilder> traces;
  Report report;
};

TEST_F(Ranks, OneFaultExplainsTheRest) {
  fault(2, 60 * kSecond);
  end(0, 61 * kSecond, Ending::kSignalled, kTerminateSignal);
  end(3, 90 * kSecond, Ending::kSignalled, kKillSignal);
  EXPECT_EQ(judge().subject().rank, 2);
  EXPECT_EQ(report.verdict.id(), "kernel-fault");
  EXPECT_EQ(report.verdict.evidence[0],
            "Rank 2 failed first; 3 others ended with no error of their own.");
  EXPECT_THAT(roles(), ElementsAre("followed", "followed", "first", "followed"));
  EXPECT_EQ(report.processes[3].verdict.id(), "none");
  EXPECT_THAT(text(), HasSubstr("rank 2 of 4"));
}

TEST_F(Ranks, IdenticalFailuresAreOneLine) {
  fault(1, 60 * kSecond);
  fault(0, 65 * kSecond);
  fault(2, 65 * kSecond);
  fault(3, 65 * kSecond, 99);
  EXPECT_EQ(judge().subject().rank, 1);
  EXPECT_THAT(roles(), ElementsAre("same", "first", "same", "failed"));
  EXPECT_THAT(text(), ContainsRegex("ranks 0, 2 +aborted: kernel-fault"));
}

TEST_F(Ranks, AnEarlierDeathOutranksTheFaultThatItCaused) {
  end(3, 50 * kSecond, Ending::kSignalled, kKillSignal);
  fault(0, 60 * kSecond);
  EXPECT_EQ(judge().subject().rank, 3);
  EXPECT_EQ(report.verdict.id(), "killed");
}

TEST_F(Ranks, ThoseThatLostAPeerAreNotTheCause) {
  for (const uint32_t rank : {0, 1, 3}) {
    traces[rank].now += 60 * kSecond;
    traces[rank].raise("RuntimeError",
                       "[gloo/transport/tcp/pair.cc:534] Connection closed by peer [127.0.0.1]");
  }
  EXPECT_EQ(judge().subject().rank, 2);
  EXPECT_THAT(roles(), ElementsAre("followed", "followed", "first", "followed"));

  // An exception of a rank's own is another matter.
  traces[1].raise("RuntimeError", "labels must be below 10");
  EXPECT_EQ(judge().subject().rank, 1);
}

TEST_F(Ranks, AResetOfItsOwnSocketIsNoEcho) {
  for (const auto& [type, message] :
       {std::pair("ConnectionResetError", "[Errno 104] Connection reset by peer"),
        {"RuntimeError", "cannot fetch shard 7: [Errno 104] Connection reset by peer"},
        {"TimeoutError", "timed out waiting for the dataset's lock"}}) {
    traces[1].now += 60 * kSecond;
    traces[1].raise(type, message);
    for (const size_t index : {0, 2, 3})
      end(index, 65 * kSecond, Ending::kSignalled, kTerminateSignal);
    EXPECT_EQ(judge().subject().rank, 1) << message;
    EXPECT_EQ(report.verdict.id(), "framework-error");
    EXPECT_THAT(roles(), ElementsAre("followed", "first", "followed", "followed"));
  }
}

TEST_F(Ranks, AThreadThatWaitsIsNoHangWhileAnotherLaunches) {
  traces.resize(1);
  wait_at(0, 40);
  EXPECT_EQ(judge(600 * kSecond).verdict.id(), "hang");
  EXPECT_EQ(report.verdict.confidence, Confidence::kLikely);
  EXPECT_EQ(report.verdict.kind, "gpu-work");
  traces[0].thread = 101;
  traces[0].now += 599 * kSecond;
  traces[0].launch("serve");
  EXPECT_EQ(judge(600 * kSecond).verdict.id(), "none");
  // Then that one stops too.
  EXPECT_EQ(judge(630 * kSecond).verdict.id(), "hang");
  EXPECT_EQ(report.verdict.confidence, Confidence::kPossible);
}

TEST_F(Ranks, NoneIsBlamedWhenAllVanish) {
  EXPECT_THAT(judge().verdict.evidence, Contains(HasSubstr("4 ranks ended in the same way")));
  EXPECT_THAT(text(), Not(HasSubstr("failed first")));
}

TEST_F(Ranks, TheLauncherIsNeitherARankNorTheCause) {
  TraceBuilder& launcher = traces.emplace_back();
  launcher.process.pid = 7;
  launcher.process.host = launcher.text("node0");
  launcher.variable("SLURM_PROCID", "0");
  launcher.variable("SLURM_STEP_NUM_TASKS", "2");
  end(4, 60 * kSecond, Ending::kExited, 1);
  EXPECT_EQ(judge().verdict.id(), "killed");
  EXPECT_EQ(roles()[0], "followed");
  EXPECT_EQ(report.processes[0].process.rank, std::nullopt);
  EXPECT_THAT(report.missing_ranks, IsEmpty());
}

TEST_F(Ranks, AWrongClockIsFoundAndAllowedFor) {
  for (const size_t index : {2, 3}) traces[index].process.started_unix_ns -= 3600 * kSecond;
  fault(1, 60 * kSecond);
  fault(2, 70 * kSecond);
  EXPECT_EQ(judge().subject().rank, 1);
  EXPECT_THAT(report.warnings, ElementsAre(ContainsRegex("clock of node1 .* 1h.* behind")));
}

TEST_F(Ranks, ALateStartIsNoWrongClock) {
  for (const size_t index : {2, 3}) traces[index].process.started_unix_ns += 300 * kSecond;
  fault(1, 600 * kSecond);
  fault(2, 310 * kSecond);
  EXPECT_EQ(judge().subject().rank, 1);
  EXPECT_THAT(report.warnings, IsEmpty());
}

TEST_F(Ranks, ACloseCallBetweenHostsIsAdmitted) {
  fault(1, 60 * kSecond);
  fault(2, 60 * kSecond + 5 * kMillisecond);
  EXPECT_THAT(judge().verdict.evidence[0], HasSubstr("cannot tell which was first"));
}

TEST_F(Ranks, InAHangTheOneOutsideTheCallDiffers) {
  for (const size_t index : {0, 1, 2}) wait_for_peers_at(index, 40);
  EXPECT_EQ(judge(600 * kSecond).subject().rank, 3);
  EXPECT_EQ(report.verdict.id(), "hang");
  EXPECT_THAT(
      report.verdict.summary,
      ContainsRegex("^Rank 3 is stuck in CPU-side code, while ranks 0-2 have waited 9m5.s in "
                    "cuStreamSynchronize at train.py:40 in step"));
  EXPECT_EQ(report.verdict.kind, "stalled-rank");
  EXPECT_EQ(judge(2 * kSecond).verdict.id(), "none");
}

TEST_F(Ranks, InAHangTheOneAtAnotherLineDiffers) {
  for (const size_t index : {0, 1, 2, 3}) wait_at(index, index == 1 ? 77 : 40);
  EXPECT_EQ(judge(600 * kSecond).subject().rank, 1);
  EXPECT_THAT(roles(), ElementsAre("waiting", "first", "waiting", "waiting"));
}

TEST_F(Ranks, InAHangTheOneThatSkippedACollectiveDiffers) {
  for (const size_t index : {0, 1, 2, 3}) {
    for (int count = index == 2 ? 1 : 0; count < 3; ++count) {
      traces[index].launch("_Z36ncclDevKernel_AllReduce_Sum_f32_RING");
    }
    wait_at(index, 40);
  }
  EXPECT_EQ(judge(600 * kSecond).subject().rank, 2);
  EXPECT_THAT(report.verdict.evidence,
              Contains("Rank 2 launched 2 NCCL kernels, and rank 0 launched 3."));
  EXPECT_EQ(report.verdict.kind, "mismatched-collectives");
}

TEST_F(Ranks, CollectivesAreNotComparedInAFullTraceOfVersion1) {
  for (const size_t index : {0, 1, 2, 3}) {
    for (int count = index == 2 ? 1 : 0; count < 3; ++count) {
      traces[index].launch("_Z36ncclDevKernel_AllReduce_Sum_f32_RING");
    }
    wait_at(index, 40);
  }
  traces[2].set_dropped(format::Section::kLaunchSites, 1);
  EXPECT_NE(judge(600 * kSecond).verdict.kind, "mismatched-collectives");
}

TEST_F(Ranks, InAHangTheOneThatLeftEarlyDiffers) {
  for (const size_t index : {1, 2, 3}) wait_for_peers_at(index, 40);
  end(0, kSecond, Ending::kExited, 0);
  EXPECT_THAT(judge(600 * kSecond).verdict.summary, HasSubstr("Rank 0 exited normally, while"));
}

TEST_F(Ranks, InAHangOfEqualHalvesNoneDiffers) {
  for (const size_t index : {0, 1, 2, 3}) wait_at(index, index < 2 ? 77 : 40);
  EXPECT_EQ(judge(600 * kSecond).verdict.id(), "hang");
  EXPECT_THAT(text(), Not(HasSubstr("differ")));
}

TEST_F(Ranks, WaitingForARankThatIsAtWorkIsNoHang) {
  for (const size_t index : {1, 2, 3}) wait_for_peers_at(index, 40);
  traces[0].now += 599 * kSecond;
  traces[0].launch("evaluate");
  EXPECT_EQ(judge(600 * kSecond).verdict.id(), "none");
  EXPECT_THAT(report.verdict.summary, HasSubstr("for rank 0, which is still working"));
}

TEST_F(Ranks, AWaitThatHasEndedAfterAsLongBeforeIsNoHang) {
  traces.resize(1);
  const format::Stacks solve = {traces[0].native_stack({"/opt/solver"}).native, 0};
  traces[0].launch("solve", solve);
  traces[0].now += 100 * kSecond;
  traces[0].launch("solve", solve);
  wait_at(0, 40);
  EXPECT_EQ(judge(250 * kSecond).verdict.id(), "none");
  EXPECT_EQ(judge(350 * kSecond).verdict.id(), "hang");
}

TEST_F(Ranks, ThoseThatWaitForOneThatWasKilledHaveNotHung) {
  for (const size_t index : {0, 1, 2, 3}) wait_at(index, 40);
  end(2, kSecond, Ending::kSignalled, kKillSignal);
  EXPECT_EQ(judge(600 * kSecond).verdict.id(), "killed");
  EXPECT_THAT(roles(), ElementsAre("waiting", "waiting", "first", "waiting"));
}

TEST_F(Ranks, AProcessThatWasEndedInALongWaitHadHung) {
  traces.resize(1);
  wait_at(0, 40);
  end(0, 2 * kSecond, Ending::kSignalled, kTerminateSignal);
  EXPECT_EQ(judge().verdict.id(), "killed");
  end(0, 30 * kSecond, Ending::kSignalled, kTerminateSignal);
  EXPECT_EQ(judge().verdict.id(), "hang");
  EXPECT_EQ(report.verdict.kind, "gpu-work");
}

TEST_F(Ranks, ARankThatIsCompilingIsSaidToBe) {
  for (const size_t index : {0, 1, 2}) wait_for_peers_at(index, 40);
  traces[3].enter("cuModuleLoadData");
  EXPECT_EQ(judge(600 * kSecond).verdict.kind, "compiling");
  EXPECT_EQ(report.verdict.confidence, Confidence::kPossible);
  EXPECT_EQ(report.subject().rank, 3);
}

TEST_F(Ranks, WhenAllIssuedTheSameCollectiveNoRankIsBlamed) {
  for (int32_t rank = 0; rank < 4; ++rank) {
    TraceBuilder& trace = traces[rank];
    trace.add(format::CommunicatorRecord{1, 0, 77, 4, rank, 1, trace.now, {}, 0, 0});
    const format::CollectiveCall call = {8, 1, -1, format::CollectiveKind::kAllReduce, 7, 0, {}};
    trace.add(format::CollectiveRecord{1, call, 1, trace.now, {}, 1, trace.epoch, 100, 0});
    wait_at(rank, 40);
  }
  EXPECT_EQ(judge(600 * kSecond).verdict.kind, "gpu-work");
  EXPECT_FALSE(report.stall.value().has_odd_rank);
  EXPECT_THAT(report.verdict.evidence, Contains(HasSubstr("AllReduce of 8 float32")));
  EXPECT_THAT(report.verdict.advice,
              Contains(testing::Field(&Advice::command, HasSubstr("NCCL_P2P_DISABLE=1"))));
}

TEST_F(Ranks, OneThatFinishesItsShareFirstIsNotBlamed) {
  for (const size_t index : {1, 2, 3}) wait_at(index, 40);
  end(0, kSecond, Ending::kExited, 0);
  EXPECT_NE(judge(20 * kSecond).verdict.kind, "mismatched-collectives");
  EXPECT_NE(report.subject().rank, 0);
}

TEST_F(Ranks, ThoseOfOneHostAreNotTakenForEachOthersMissingPeers) {
  traces.resize(2);
  for (uint64_t rank = 0; rank < 2; ++rank) {
    TraceBuilder& trace = traces[rank];
    trace.add(format::CommunicatorRecord{1, 0, 70 + rank, 2, 0, 0, trace.now, {}, 0, 0});
    const format::CollectiveCall call = {0, 1, -1, format::CollectiveKind::kCreate, 0, 0, {}};
    trace.add(format::CollectiveRecord{1, call, 0, trace.now, {}, 0, 0, 100, 0});
  }
  EXPECT_NE(judge(600 * kSecond).verdict.kind, "mismatched-collectives");
  EXPECT_NE(report.verdict.kind, "stalled-rank");
}

TEST_F(Ranks, ACollectiveThatWasAbortedAndGotOverIsHistory) {
  for (int32_t rank = 0; rank < 4; ++rank) {
    TraceBuilder& trace = traces[rank];
    for (const uint32_t serial : {1, 2}) {
      const bool is_old = serial == 1;
      trace.add(
          format::CommunicatorRecord{serial, is_old, serial, 4, rank, 1, trace.now, {}, 0, 0});
      const format::CollectiveCall call = {
          is_old && rank == 1 ? 9U : 8U, serial, -1, format::CollectiveKind::kAllReduce, 7, 0, {}};
      trace.add(format::CollectiveRecord{serial, call, 1, trace.now, {}, 1, trace.epoch, 100, 0});
      trace.launch("step");
      trace.synchronize_context();
    }
  }
  EXPECT_EQ(judge(600 * kSecond).verdict.id(), "none");
}

TEST_F(Ranks, ARestartIsJudgedApart) {
  fault(2, 60 * kSecond);
  for (uint32_t rank = 0; rank < 4; ++rank) {
    add_rank(rank).process.started_unix_ns += 100 * kSecond;
  }
  fault(5, 10 * kSecond);
  EXPECT_EQ(judge().subject().rank, 1);
  EXPECT_THAT(report.verdict.evidence, Contains(HasSubstr("about attempt 2")));
  EXPECT_EQ(roles()[2], "other-start");
  EXPECT_THAT(report.warnings, IsEmpty());
}

TEST_F(Ranks, ThoseWithNoTraceAreNamed) {
  traces.clear();
  for (const uint32_t rank : {0, 1, 5}) add_rank(rank, 8);
  EXPECT_THAT(judge().missing_ranks, ElementsAre(2, 3, 4, 6, 7));
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("ranks 2-4, 6-7")));
}

TEST_F(Ranks, OfManyOnlyTheFirstToFailIsReadWhole) {
  constexpr uint32_t kRanks = 40;
  traces.clear();
  for (uint32_t rank = 0; rank < kRanks; ++rank) add_rank(rank, kRanks);
  for (const size_t index : {7, 9}) {
    for (size_t count = 0; count < kEventsAtEnd + 64; ++count) traces[index].launch("later");
    fault(index, index * 10 * kSecond);
  }
  std::vector<std::string> paths;
  paths.reserve(kRanks);
  for (const TraceBuilder& trace : traces) paths.push_back(trace.write());
  report = build_report(paths);

  EXPECT_EQ(report.subject().rank, 7);
  EXPECT_EQ(report.subject().window.suspects[0].label(), "step");
  EXPECT_FALSE(report.subject().window.is_incomplete);
  EXPECT_TRUE(report.processes[9].process.window.is_incomplete);
  EXPECT_EQ(report.verdict.evidence[0],
            "Rank 7 failed first; 1 other failed in the same way; 38 others ended with no error of "
            "their own.");
}

}  // namespace
}  // namespace gpushim
