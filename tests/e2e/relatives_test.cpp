// How each process of a job ended, and who ended it.
#include <unistd.h>

#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

using testing::HasSubstr;
using testing::Not;

class Relatives : public testing::Test {
 protected:
  void SetUp() override { skip_if_emulated("qemu has signals and processes of its own"); }

  std::string shell_words(const Command& command) {
    std::string words;
    for (const std::string& word : command) words += "'" + word + "' ";
    return words;
  }

  Job job;
};

TEST_F(Relatives, ASignalFromOutsideIsNamedWithItsSender) {
  for (const int signal : {SIGTERM, SIGHUP, SIGUSR1}) {
    Job own;
    Child child = own.start(client("relatives", "waits"), {.ending = dies_of(signal)});
    child.wait_for();
    child.signal(signal);
    child.finish();
    const Json process = own.process();
    EXPECT_EQ(process["cause"], "killed");
    EXPECT_EQ(process["ending"]["code"], signal);
    EXPECT_EQ(process["signals"][0]["pid"], getpid());
    EXPECT_EQ(process["signals"][0]["from_job"], false);
    EXPECT_THAT(own.text(),
                testing::AllOf(HasSubstr("The sender was pid"), Not(HasSubstr("dmesg"))));
  }
}

TEST_F(Relatives, AHandlerRunsAsBeforeAndTheExitThatFollowsIsTheSignals) {
  for (const char* is_set_later : {"0", "1"}) {
    Job own;
    Child child = own.start(client("relatives", "gives_way", {is_set_later}), {.ending = exits(3)});
    child.wait_for();
    child.signal(SIGTERM);
    EXPECT_EQ(child.finish().number("sender"), getpid());
    EXPECT_THAT(own.report()["verdict"]["summary"],
                "The process was killed by SIGTERM, sent from outside the job.");
  }
}

TEST_F(Relatives, ASignalThatOnlyAWaitLetsInStillKills) {
  job.run(client("relatives", "unblocks_only_to_wait"), {.ending = dies_of(SIGTERM)});
}

TEST_F(Relatives, TheOldSignalFunctionsShowOnlyTheProgramsActions) {
  job.run(client("relatives", "uses_old_functions"), {.ending = exits(0)});
}

TEST_F(Relatives, KillingKeepsToTheFileSizeLimitAndMasksTheTargetsName) {
  job.run(client("relatives", "kills_while_it_may_not_write"), {.ending = exits(0)});
  EXPECT_THAT(job.report().dump(),
              testing::AllOf(HasSubstr("token=***"), Not(HasSubstr("hunter2"))));
}

TEST_F(Relatives, AnIgnoredSignalStaysSoAcrossExec) {
  job.run(client("relatives", "ignores_and_passes_that_on"), {.ending = exits(7)});
}

TEST_F(Relatives, AGroupThatTheJobKillsHasNotVanished) {
  job.run(client("relatives", "kills_its_group"));
  ASSERT_TRUE(eventually([&] { return job.process()["ending"]["kind"] != "running"; }));
  const Json report = job.report();
  EXPECT_EQ(report["processes"][0]["ending"], Json({{"kind", "signalled"}, {"code", SIGKILL}}));
  EXPECT_EQ(report["verdict"]["kind"], "by-job");
  EXPECT_THAT(job.text(), Not(HasSubstr("dmesg")));
}

TEST_F(Relatives, AParentIsNotBlamedForKillingOneThatWasDead) {
  const Output output = job.run(client("relatives", "kills_one_that_is_dead"));
  const Json verdict = job.report()["verdict"];
  EXPECT_EQ(verdict["pid"], output.number("child"));
  EXPECT_EQ(verdict["summary"], "The process was killed by SIGKILL, sent from outside the job.");
}

TEST_F(Relatives, AParentFillsInTheStatusThatItCollects) {
  for (const int status : {0, 5}) {
    Job own;
    own.run(client("relatives", "exits_unseen", {std::to_string(status)}));
    EXPECT_EQ(own.process()["ending"], Json({{"kind", "exited"}, {"code", status}}));
  }
}

TEST_F(Relatives, AGoProgramHasNotVanished) {
  job.run(client("like_go", "exits"));
  const Json report = job.report();
  EXPECT_EQ(report["verdict"]["cause"], "none");
  EXPECT_EQ(report["verdict"]["confidence"], "possible");
  EXPECT_EQ(report["processes"][0]["ending"]["code"], nullptr);
}

TEST_F(Relatives, AHealthyJobIsNotHeadedByTheWorkerThatItStopped) {
  const Output output = job.run(client("relatives", "stops_a_worker_that_exits_with_1"));
  EXPECT_EQ(job.report()["verdict"]["cause"], "none");
  const std::string text = job.text();
  EXPECT_THAT(text.substr(0, text.find('\n')), HasSubstr("exited normally"));
  EXPECT_THAT(text, HasSubstr("The details are of pid " + std::to_string(output.number("child"))));
}

TEST_F(Relatives, TimeoutIsNamed) {
  job.run({"sh", "-c",
           "mkfifo input; exec 3<>input; timeout 60 " + shell_words(client("relatives", "waits")) +
               "<&3 >output & until [ -s output ]; do sleep 0.01; done; kill -ALRM $!; wait"});
  EXPECT_THAT(job.text(), HasSubstr("The job's own timeout"));
}

TEST_F(Relatives, AScriptThatStopsItsServerHasNotFailed) {
  const Output output =
      job.gpushim({"run", "sh", "-c",
                   "mkfifo input; exec 3<>input; " + shell_words(client("relatives", "waits")) +
                       "<&3 >output & until [ -s output ]; do sleep 0.01; done; kill $!; wait"});
  EXPECT_EQ(output.err, "");
  EXPECT_EQ(job.report()["verdict"]["cause"], "none");
}

TEST_F(Relatives, ShellsThatKillAndWaitLeaveNoFile) {
  job.run({"bash", "-c", "sleep 60 & kill -9 $!; wait; false; ls"});
  EXPECT_FALSE(std::filesystem::exists(job.trace_folder()));
}

TEST_F(Relatives, EachCommandOfAShellIsARunAndAScriptIsOne) {
  const std::string once = shell_words(client("like_go", "exits")) + "\n";
  const Path script = job.write("script", once + once);
  const auto runs = [&] {
    return std::ranges::distance(std::filesystem::directory_iterator(job.trace_folder()));
  };
  job.run({"bash", script});
  EXPECT_EQ(runs(), 1);
  job.run({"sh", "-c", "bash <script"});
  EXPECT_EQ(runs(), 3);
}

TEST_F(Relatives, ARetryThatSucceedsIsNoFailure) {
  const std::string step = shell_words(client("relatives", "works"));
  job.run({"sh", "-c", "CUDASIM_FAIL=call=cuLaunchKernel,code=2 " + step + " || " + step});
  const Json report = job.report();
  EXPECT_EQ(report["verdict"]["cause"], "none");
  EXPECT_THAT(report["warnings"].dump(), HasSubstr("The job continued after"));
}

TEST_F(Relatives, AnExceptionThatReachesTerminateIsTheCause) {
  const Output output = job.run(client("relatives", "terminates"), {.ending = dies_of(SIGABRT)});
  EXPECT_THAT(output.err, HasSubstr("terminate called"));
  EXPECT_EQ(job.report()["verdict"]["summary"], "std::runtime_error: the watchdog gave up");
}

}  // namespace
}  // namespace e2e
