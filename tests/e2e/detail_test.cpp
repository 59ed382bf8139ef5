// What a user can ask for beyond the short report, and `gpushim watch`.
#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Rank 2 faults, and the others wait until they are ended.
class FourRanks : public testing::Test {
 protected:
  Child start(int rank) {
    return job.start(client("ranks", "one_faults"),
                     {.env = {{"OMPI_COMM_WORLD_RANK", std::to_string(rank)},
                              {"OMPI_COMM_WORLD_SIZE", "4"},
                              {"GPUSHIM_RUN", "job"},
                              {"CUDASIM_FAULT", "kernel=bad"}},
                      .ending = kAnyEnding});
  }

  Child watch(Command arguments, const Ending& ending) {
    arguments.insert(arguments.begin(), {built("gpushim"), "watch", "--interval=0.1"});
    return job.start(arguments, {.ending = ending, .shim = false});
  }

  static void end(std::initializer_list<Child*> ranks) {
    for (Child* rank : ranks) {
      rank->signal(SIGTERM);
      rank->finish();
    }
  }

  std::string refusal(Command flags) {
    flags.insert(flags.begin(), "report");
    return job.gpushim(flags, {.ending = exits(2)}).err;
  }

  Job job;
};

TEST_F(FourRanks, OneCanBeAskedAboutAndDoesNotPassForTheCause) {
  Child first = start(0), second = start(1), third = start(2), fourth = start(3);
  third.finish();
  const std::string pid = std::to_string(second.pid());
  end({&first, &second, &fourth});

  const std::string bystander = job.text({"--rank", "1"});
  EXPECT_THAT(bystander, AllOf(HasSubstr("(rank 1 of 4"), HasSubstr("Start with rank 2"),
                               Not(HasSubstr("\nKernel "))));
  EXPECT_EQ(job.text({"--pid", pid}), bystander);
  EXPECT_EQ(job.report({"--rank=1"})["verdict"]["cause"], "kernel-fault");
  EXPECT_THAT(job.text({"--rank", "2"}),
              AllOf(HasSubstr("\nKernel "), Not(HasSubstr("Start with rank"))));

  EXPECT_THAT(refusal({"--rank", "9"}), HasSubstr("no trace of rank 9; it has ranks 0-3"));
  EXPECT_THAT(refusal({"--pid", "elsewhere:" + pid}), HasSubstr("on elsewhere"));
  EXPECT_THAT(refusal({"--rank", "1,2"}), HasSubstr("takes one number"));
  EXPECT_THAT(refusal({"--rank", "1", "--pid", pid}), HasSubstr("not both"));
}

TEST_F(FourRanks, AreWatchedFromBeforeTheyStartUntilTheyEnd) {
  job.run(client("endings", "aborts"), {.ending = dies_of(SIGABRT)});
  Child watcher = watch({}, exits(0));
  ASSERT_TRUE(
      eventually([&] { return watcher.output().err.find("waiting") != std::string::npos; }));
  Child first = start(0), second = start(1), fourth = start(3);
  const std::string healthy = watcher.wait_for("rank 3 ").out;
  EXPECT_THAT(healthy,
              AllOf(HasSubstr("Run job"), HasSubstr("GPU MEMORY"), Not(HasSubstr("Cause"))));

  Child third = start(2);
  EXPECT_THAT(watcher.wait_for("CUDA_ERROR_ILLEGAL_ADDRESS").out, Not(HasSubstr("\nEvidence ")));
  third.finish();
  end({&first, &second, &fourth});
  const std::string report = job.text({"job"});
  EXPECT_THAT(watcher.finish().out,
              AllOf(HasSubstr(report.substr(0, report.find("\nMore  "))), Not(HasSubstr("\x1b"))));
}

TEST_F(FourRanks, ARequeuedJobIsWatchedByNameInItsLatestAttempt) {
  Child watcher = watch({"slurm-77"}, kAnyEnding);
  ASSERT_TRUE(
      eventually([&] { return watcher.output().err.find("waiting") != std::string::npos; }));
  Options rank = {.env = {{"RANK", "0"}, {"WORLD_SIZE", "2"}, {"SLURM_JOB_ID", "77"}},
                  .ending = kAnyEnding};
  job.run(client("endings", "aborts"), rank);
  watcher.wait_for("Cause");
  watcher.signal(SIGTERM);
  watcher.finish();

  Child again = job.start(client("endings", "waits"), rank);
  again.wait_for();
  EXPECT_THAT(job.text(), HasSubstr("A later one is running"));
  Child second = watch({job.trace_folder()}, kAnyEnding);
  EXPECT_THAT(second.wait_for("\nrank 0 ").out,
              AllOf(HasSubstr("An earlier attempt failed"), Not(HasSubstr("\nCause")),
                    Not(ContainsRegex("\nrank 0 [^\n]*aborted"))));
}

TEST_F(FourRanks, ARunThatHasEndedIsOnlyReported) {
  job.run(client("endings", "returns"), {.env = {{"GPUSHIM_RUN", "job"}}});
  EXPECT_EQ(watch({"job"}, exits(0)).finish().out, job.text({"job"}));
  EXPECT_THAT(job.gpushim({"watch", "--interval", "soon"}, {.ending = exits(2)}).err,
              HasSubstr("from 0.1 to 3600 seconds"));
}

TEST(Stacks, ArePythonsWholeWithNoNativeFrames) {
  Job job;
  job.write(
      "site-packages/library.py",
      "import ctypes\ndef start():\n  ctypes.CDLL('libcuda.so.1').cuInit(0)\n  {}['missing']\n");
  job.write("train.py", "import library\nlibrary.start()\n");
  job.run({"/usr/bin/python3", "train.py"},
          {.env = {{"PYTHONPATH", "site-packages"}}, .ending = exits(1)});
  EXPECT_THAT(job.text(), Not(HasSubstr("library.py")));
  EXPECT_THAT(job.text({"--stacks"}), AllOf(ContainsRegex("library.py:4 in start\n +train.py:2"),
                                            Not(HasSubstr("Native"))));
}

TEST(Stacks, AreNativeWhereThereIsNoPython) {
  Job job;
  job.run(client("endings", "aborts"), {.ending = dies_of(SIGABRT)});
  EXPECT_THAT(job.text({"--stacks"}), ContainsRegex("Native stack:.*abort.* in main"));
}

TEST(Help, IsThatOfTheFlag) {
  Job job;
  EXPECT_EQ(job.gpushim({"help"}).out, job.gpushim({"--help"}).out);
  EXPECT_THAT(job.gpushim({"help", "run"}).out, HasSubstr("--blame"));
  EXPECT_THAT(job.gpushim({"help", "nothing"}, {.ending = exits(2)}).err,
              HasSubstr("there is no command 'nothing'"));
}

TEST(Rerun, OfAVeryLongCommandOnlySetsVariables) {
  Job job;
  const Options faulty = {
      .env = {{"CUDASIM_FAULT", "kernel=gather"}}, .ending = kAnyEnding, .shim = false};
  Command command = client("clues", "asserts", Command(30'000, "shard"));
  command.insert(command.begin(), {built("gpushim"), "run", "--stacks=failures", "--"});
  const std::string at_once = job.run(command, faulty).err;
  for (const std::string& text : {at_once, job.text()}) {
    EXPECT_THAT(
        text, AllOf(Not(HasSubstr("shard")), HasSubstr("\n           export GPUSHIM_STACKS=all\n"),
                    HasSubstr("without --stacks")));
  }
}

}  // namespace
}  // namespace e2e
