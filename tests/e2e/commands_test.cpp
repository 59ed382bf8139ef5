// `gpushim run`, `report` and `list` on real processes.
#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

const Environment kFault = {{"CUDASIM_FAULT", "kernel=bad"}};

Command run(Command flags, const Command& command) {
  flags.insert(flags.begin(), {built("gpushim"), "run"});
  flags.insert(flags.end(), command.begin(), command.end());
  return flags;
}

Options plain(const Ending& ending = exits(0), const Environment& env = {}) {
  return {.env = env, .ending = ending, .shim = false};
}

TEST(Run, LeavesInputOutputAndArgumentsAlone) {
  Job job;
  const Command arguments = {"--limit", "a b", "", "[1,2]", "--", "-h"};
  Child child = job.start(
      run({"sh", "-c", "cat; printf '<%s>' \"$@\"; echo error >&2", "sh"}, arguments), plain());
  child.write_input("input\n");
  const Output output = child.finish();
  EXPECT_EQ(output.out, "input\n<--limit><a b><><[1,2]><--><-h>");
  EXPECT_EQ(output.err, "error\n");
  EXPECT_FALSE(fs::exists(job.trace_folder()));
}

TEST(Run, SaysNothingOfAHealthyJob) {
  Job job;
  const Output output = job.run(run({"--"}, client("endings", "returns")), plain());
  EXPECT_EQ(output.out + output.err, "");
  EXPECT_EQ(job.report()["verdict"]["cause"], "none");
}

TEST(Run, GivesTheCommandsStatusAndReportsOnStandardError) {
  Job job;
  const Output exited = job.run(run({}, client("endings", "calls_exit", {"42"})), plain(exits(42)));
  EXPECT_EQ(exited.out, "");
  EXPECT_THAT(exited.err, AllOf(HasSubstr("exited with status 42"), HasSubstr("\nCause "),
                                Not(HasSubstr("\x1b"))));
  EXPECT_THAT(job.run(run({}, client("endings", "aborts")), plain(dies_of(SIGABRT))).err,
              HasSubstr("aborted"));
  EXPECT_EQ(job.run(run({"--quiet"}, client("endings", "calls_exit", {"3"})), plain(exits(3))).err,
            "");
  EXPECT_THAT(job.run(run({}, {"false"}), plain(exits(1))).err, HasSubstr("left no trace"));
}

TEST(Run, HasTheStatusesOfEnv) {
  Job job;
  EXPECT_THAT(job.run(run({}, {"./missing"}), plain(exits(127))).err,
              HasSubstr("./missing: No such file"));
  EXPECT_THAT(job.run(run({}, {job.write("data", "")}), plain(exits(126))).err,
              HasSubstr("Permission denied"));
  EXPECT_THAT(job.run(run({}, {}), plain(exits(125))).err, HasSubstr("no command"));
}

TEST(Run, RefusesABadSettingBeforeItStarts) {
  Job job;
  const auto complaint = [&](const Command& flags, const Environment& env) {
    return job.run(run(flags, {"touch", "started"}), plain(exits(125), env)).err;
  };
  EXPECT_THAT(complaint({"--limit", "8"}, {}), AllOf(HasSubstr("--limit"), HasSubstr("8G")));
  EXPECT_THAT(complaint({"--limt=8G"}, {}), HasSubstr("--limt"));
  EXPECT_THAT(complaint({}, {{"GPUSHIM_BLAME", "marker"}}),
              AllOf(HasSubstr("GPUSHIM_BLAME"), HasSubstr("markers")));
  EXPECT_THAT(complaint({}, {{"GPUSHIM_LIMT", "8G"}}),
              AllOf(HasSubstr("GPUSHIM_LIMT"), HasSubstr("GPUSHIM_LIMIT")));
  EXPECT_FALSE(fs::exists(job.folder() / "started"));
}

TEST(Run, PutsFlagsBeforeVariables) {
  Job job;
  const Output output =
      job.run(run({"--trace-size", "2 mib", "--dir=~/here", "--run", "mine"},
                  {"sh", "-c", "\"$0\" returns && wc -c < here/mine/$(ls here/mine)",
                   built("tests/clients") / "endings"}),
              plain(exits(0), {{"GPUSHIM_TRACE_SIZE", "nonsense"}}));
  EXPECT_EQ(output.out, std::to_string(2 << 20) + "\n");
}

TEST(Run, ForwardsSignalsAndNotesTheEnding) {
  for (const int signal : {SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
    Job job;
    Child child = job.start(run({}, client("endings", "waits")), plain(dies_of(signal)));
    child.wait_for();
    child.signal(signal);
    // Closing its input first would let the client exit by itself.
    eventually([&] { return job.process()["ending"]["kind"] == "signalled"; });
    EXPECT_THAT(child.finish().err, HasSubstr("was killed by SIG"));
    EXPECT_EQ(job.process()["ending"], Json({{"kind", "signalled"}, {"code", signal}}));
  }
}

TEST(Run, WaitsForACommandThatHandlesTheSignal) {
  Job job;
  const char* script = "trap 'echo saved; exit 0' TERM; echo ready=1; while :; do sleep 0.01; done";
  Child child = job.start(run({}, {"sh", "-c", script}), plain());
  child.wait_for();
  child.signal(SIGTERM);
  EXPECT_THAT(child.finish().out, EndsWith("saved\n"));
}

TEST(Run, KeepsOtherPreloads) {
  Job job;
  const std::string other = built("tests/clients") / "libbroken_storage.so";
  EXPECT_EQ(
      job.run(run({}, {"printenv", "LD_PRELOAD"}), plain(exits(0), {{"LD_PRELOAD", other}})).out,
      other + ":" + built("libgpushim.so").string() + "\n");
}

TEST(Run, RecordsCallsToALibraryOfNvidiasThatIsPreloaded) {
  Job job;
  const std::string other = built("tests/clients") / "libbroken_storage.so";
  const std::string driver = built("sim/libcuda.so.1");
  const Options options = plain(exits(0), {{"LD_PRELOAD", other + " " + driver}});
  EXPECT_EQ(job.run(run({}, {"printenv", "LD_PRELOAD"}), options).out,
            other + ":" + built("libgpushim.so").string() + ":" + driver + "\n");
  job.run(run({}, client("endings", "returns")), options);
  EXPECT_EQ(job.process()["calls"]["cuInit"], 1);
}

TEST(Run, WorksFromAFolderThatLdPreloadCannotName) {
  Job job;
  const Path folder = job.folder() / "my tools: \xe5\xb7\xa5\xe5\x85\xb7";
  fs::create_directory(folder);
  for (const char* part : {"gpushim", "libgpushim.so", "gpushim-libs", "reader-libs"}) {
    fs::copy(built(part), folder / part, fs::copy_options::recursive);
  }
  // A script with no #! line, whose child is the one that uses CUDA.
  const Path script = job.write("my job", "cd / && \"$@\"; exit $?\n");
  fs::permissions(script, fs::perms::owner_all);
  const Output output =
      job.run({folder / "gpushim", "run", script, built("tests/clients") / "endings", "aborts"},
              plain(exits(128 + SIGABRT)));
  EXPECT_THAT(output.err, Not(HasSubstr("LD_PRELOAD")));
  EXPECT_EQ(frame_in(job.process()["crash_stack"]["native"], "aborts")["line"],
            output.number("crash"));
}

TEST(Report, FindsRunsByEveryKindOfPath) {
  Job job;
  const auto pid_of = [&](const char* name) {
    return std::to_string(
        job.run(client("endings", "returns"), {.env = {{"GPUSHIM_RUN", name}}}).pid);
  };
  const std::string older = pid_of("z older");
  const std::string newer = pid_of("a newer");
  const auto pids = [&](const Command& arguments) {
    return each(job.report(arguments)["processes"], "pid");
  };
  EXPECT_THAT(pids({}), ElementsAre(newer));
  EXPECT_THAT(pids({job.trace_folder()}), ElementsAre(newer));
  EXPECT_THAT(pids({"--all"}), ElementsAre(older, newer));
  EXPECT_THAT(pids({"z older"}), ElementsAre(older));
  EXPECT_THAT(pids({job.trace_folder() / "z older", job.traces().at(1)}), ElementsAre(older));
}

TEST(Report, ChecksTheCauseOnlyIfAsked) {
  Job job;
  job.run(client("endings", "returns"));
  job.gpushim({"report", "--check"});
  job.run(client("endings", "calls_exit", {"1"}), {.ending = exits(1)});
  job.gpushim({"report"});
  EXPECT_THAT(job.gpushim({"report", "--check"}, plain(exits(1))).out, HasSubstr("Cause"));
}

TEST(Report, WritesToAFileButNeverOverATrace) {
  Job job;
  job.run(client("endings", "returns"));
  EXPECT_EQ(job.text({"-o", "my report.txt"}), "");
  EXPECT_EQ(read_file(job.folder() / "my report.txt"), job.text());
  job.gpushim({"report", "-o", job.traces().at(0)}, plain(exits(2)));
  EXPECT_EQ(job.report()["verdict"]["cause"], "none");
  EXPECT_THAT(job.gpushim({"report", "-o", "no/folder"}, plain(exits(2))).err,
              HasSubstr("cannot write no/folder"));
}

TEST(Report, NamesTheFileAndTheReason) {
  Job job;
  const auto complaint = [&](Command arguments) {
    arguments.insert(arguments.begin(), "report");
    const Output output = job.gpushim(arguments, plain(exits(2)));
    EXPECT_EQ(output.out, "");
    return output.err;
  };
  EXPECT_THAT(complaint({}), AllOf(HasSubstr("no traces"), HasSubstr("gpushim run"),
                                   HasSubstr("before it uses CUDA")));
  EXPECT_THAT(complaint({"missing"}), HasSubstr("missing: No such file"));
  EXPECT_THAT(complaint({job.write("train.py", "import torch\n")}),
              HasSubstr("train.py: it is not a gpushim trace"));
  EXPECT_THAT(complaint({job.write("empty.gpushim", "")}),
              HasSubstr("empty.gpushim: the file is empty"));
  job.run({"mkfifo", "pipe"}, plain());
  EXPECT_THAT(complaint({"pipe"}), HasSubstr("not a regular file"));
}

TEST(List, GivesEachRunsOutcomeNewestLast) {
  Job job;
  EXPECT_THAT(job.gpushim({"list"}).err, HasSubstr("no runs"));
  job.run(client("endings", "returns"), {.env = {{"GPUSHIM_RUN", "c"}}});
  job.run(client("endings", "calls_exit", {"1"}),
          {.env = {{"GPUSHIM_RUN", "b"}}, .ending = exits(1)});
  Child live = job.start(client("endings", "waits"), {.env = {{"GPUSHIM_RUN", "a"}}});
  live.wait_for();
  const Path bad = job.write(job.trace_folder() / "d/x.gpushim", "no trace");
  fs::last_write_time(bad, fs::last_write_time(bad) + std::chrono::hours(1));
  EXPECT_THAT(job.gpushim({"list"}).out,
              ContainsRegex("^RUN .*\nc .* ok +endings\nb .* framework-error +endings\na .* "
                            "running +endings\nd +unreadable\n"));
  job.gpushim({"list", "missing"}, plain(exits(2)));
}

// A fault in a launch from a copy of a library, which a test may then change.
class Symbols : public testing::Test {
 protected:
  Symbols() {
    fs::copy(built("tests/clients") / "libdeep.so", library);
    output = job.run(client("busy", "calls_library", {library}), {.env = kFault});
  }

  Json frames() { return job.process()["suspects"].at(0)["stack"]["native"]; }

  void expect_only_module_and_offset(const Json& offset) {
    const Json frame = frames()[0];
    EXPECT_EQ(frame["module"], library.string());
    EXPECT_EQ(frame["offset"], offset);
    EXPECT_EQ(frame["function"], nullptr);
    EXPECT_EQ(frame["line"], nullptr);
    EXPECT_EQ(frames()[1]["function"], "calls_library()");
    EXPECT_THAT(job.text({"--full"}),
                AllOf(HasSubstr("libdeep.so+0x"), Not(HasSubstr("inner_step"))));
  }

  Job job;
  Path library = job.folder() / "libdeep.so";
  Output output;
};

TEST_F(Symbols, HaveInlinedFramesWithTheirLines) {
  const Json found = frames();
  const auto summary = [&](size_t index) {
    return Json::array({found[index]["function"], found[index]["line"], found[index]["inlined"]});
  };
  EXPECT_EQ(summary(0),
            Json::array({"model::inner_step(CUfunc_st*)", output.number("inner"), true}));
  EXPECT_EQ(summary(1),
            Json::array({"model::outer_step(CUfunc_st*)", output.number("outer"), true}));
  EXPECT_EQ(summary(2), Json::array({"launch_through_inlined", output.number("holder"), false}));
  EXPECT_THAT(job.text(), HasSubstr("libdeep.cpp:" + std::to_string(output.number("inner")) +
                                    " in model::inner_step"));
}

TEST_F(Symbols, AreNotTakenFromARebuiltLibrary) {
  const Json offset = frames()[0]["offset"];
  // Only the build id changes, so a reader that ignored it would find names at every offset.
  std::string bytes = read_file(library);
  const size_t note = bytes.find(std::string("\3\0\0\0GNU\0", 8));
  ASSERT_NE(note, std::string::npos);
  ++bytes[note + 8];
  job.write(library, bytes);
  expect_only_module_and_offset(offset);
}

TEST_F(Symbols, SurviveALibrarysRemoval) {
  const Json offset = frames()[0]["offset"];
  fs::remove(library);
  expect_only_module_and_offset(offset);
  job.write(library, "no longer a library");
  expect_only_module_and_offset(offset);
}

}  // namespace
}  // namespace e2e
