// Where traces go, what happens when they cannot, and how they go away.
#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

constexpr uintmax_t kMib = 1 << 20;

Command names_in(const Path& folder) {
  Command names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

// Runs the shell's `setup`, and then the command in the same process.
Command after(const std::string& setup, const Command& command) {
  Command whole = {"sh", "-c", setup + " && exec \"$@\"", "sh"};
  whole.insert(whole.end(), command.begin(), command.end());
  return whole;
}

Command unshared(const Command& flags, Command command) {
  command.insert(command.begin(), flags.begin(), flags.end());
  command.insert(command.begin(), {"unshare", "--map-root-user"});
  return command;
}

bool can_run(Job& job, const Command& command) {
  return job.run(command, {.ending = kAnyEnding, .shim = false}).ending == exits(0);
}

Environment broken(const std::string& how) {
  const std::string library = built("tests/clients") / "libbroken_storage.so";
  return {{"BROKEN_STORAGE", how}, {"LD_PRELOAD", library + ":" + built("libgpushim.so").string()}};
}

const Command kFillsItsLimit = client("busy", "fills_its_limit");

// The job runs on, its limit holds, and one line says why there is no trace.
void expect_soft_failure(Job& job, const Command& command, Environment env,
                         const std::string& reason) {
  SCOPED_TRACE(reason);
  env["GPUSHIM_LIMIT"] = "1G";
  const Output output = job.run(command, {.env = env});
  EXPECT_EQ(output.number("second"), 2);
  EXPECT_THAT(output.err, AllOf(StartsWith("gpushim: not recording this job"), HasSubstr(reason)));
  EXPECT_EQ(std::count(output.err.begin(), output.err.end(), '\n'), 1) << output.err;
  for (const auto& entry : fs::recursive_directory_iterator(job.folder().parent_path())) {
    EXPECT_THAT(entry.path().filename(), Not(HasSubstr(".gpushim")));
  }
}

TEST(Storage, FailsSoftlyWithNoUsableFolder) {
  Job job;
  const auto with = [&](const Environment& env, const std::string& reason) {
    expect_soft_failure(job, kFillsItsLimit, env, reason);
  };
  with({{"GPUSHIM_DIR", std::nullopt}, {"HOME", std::nullopt}}, "set GPUSHIM_DIR or HOME");
  with({{"GPUSHIM_DIR", "~/x"}, {"HOME", std::nullopt}}, "HOME is not set");
  EXPECT_FALSE(fs::exists(job.folder() / "~"));
  with({{"GPUSHIM_DIR", job.write("file", "") / "traces"}}, "Not a directory");
  with({{"GPUSHIM_DIR", std::string(5000, 'x')}}, "GPUSHIM_DIR is too long");
  fs::create_symlink("gone", job.folder() / "dangling");
  with({{"GPUSHIM_DIR", "dangling"}}, "No such file or directory");
}

TEST(Storage, FailsSoftlyOnAFileSystemThatCannot) {
  Job job;
  expect_soft_failure(job, kFillsItsLimit, broken("full"), "No space left on device");
  expect_soft_failure(job, kFillsItsLimit, broken("quota"), "Disk quota exceeded");
  expect_soft_failure(job, kFillsItsLimit, broken("reserve"), "cannot reserve space");
  expect_soft_failure(job, kFillsItsLimit, broken("map"), "cannot map files");
  expect_soft_failure(job, after("ulimit -f 64", kFillsItsLimit), {}, "ulimit -f");
}

TEST(Storage, FailsSoftlyOnAFullOrReadOnlyDisk) {
  Job job;
  fs::create_directory(job.trace_folder());
  const auto on_disk = [](const std::string& options, const Command& command) {
    return unshared({"--mount"},
                    after("mount -t tmpfs -o " + options + " none \"$GPUSHIM_DIR\"", command));
  };
  if (!can_run(job, on_disk("ro", {"true"}))) GTEST_SKIP() << "no mount namespace is allowed here";
  expect_soft_failure(job, on_disk("size=4m", kFillsItsLimit), {}, "No space left on device");
  expect_soft_failure(job, on_disk("ro", kFillsItsLimit), {}, "Read-only file system");
}

TEST(Storage, NeedsNoLocks) {
  Job job;
  EXPECT_EQ(job.run(client("endings", "returns"), {.env = broken("lock")}).err, "");
  EXPECT_EQ(job.report()["verdict"]["cause"], "none");
}

TEST(Storage, FollowsNoLinkPlantedAsTheRun) {
  Job job;
  fs::create_directory(job.trace_folder());
  fs::create_directory_symlink(job.folder(), job.trace_folder() / "run");
  expect_soft_failure(job, kFillsItsLimit, {{"GPUSHIM_RUN", "run"}}, "symbolic link");
}

TEST(Storage, IsPrivateAndReservedWhateverTheUmask) {
  Job job;
  job.run(after("umask 0", client("endings", "returns")));
  const Path trace = job.traces().at(0);
  EXPECT_EQ(fs::status(trace).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(trace.parent_path()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(job.trace_folder()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::file_size(trace), 16 * kMib);
}

TEST(Storage, KeepsApartTheSamePidInTwoContainers) {
  Job job;
  const Command flags = {"--pid", "--fork"};
  if (!can_run(job, unshared(flags, {"true"}))) GTEST_SKIP() << "no pid namespace is allowed here";
  for (int count = 0; count < 2; ++count) {
    job.run(unshared(flags, client("endings", "returns")), {.env = {{"GPUSHIM_RUN", "run"}}});
  }
  EXPECT_THAT(each(job.report()["processes"], "pid"), ElementsAre("1", "1"));
}

TEST(Compaction, FollowsAKillAndLosesNothing) {
  Job job;
  Child killed = job.start(client("endings", "waits"),
                           {.env = {{"GPUSHIM_RUN", "killed"}}, .ending = dies_of(SIGKILL)});
  killed.wait_for();
  const Path trace = job.traces().at(0);
  job.run(client("endings", "returns"));
  EXPECT_EQ(fs::file_size(trace), 16 * kMib) << "it is still being written";
  killed.signal(SIGKILL);
  killed.finish();

  const Path copy = job.folder() / "copy.gpushim";
  fs::copy_file(trace, copy);
  const auto written = fs::last_write_time(trace);
  job.run(client("endings", "returns"));
  EXPECT_LT(fs::file_size(trace), kMib / 8);
  EXPECT_EQ(fs::last_write_time(trace), written);
  EXPECT_EQ(fs::status(trace).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  const auto without_path = [&](const Path& path) {
    Json report = job.report({path});
    report["processes"][0].erase("trace");
    return report;
  };
  EXPECT_EQ(without_path(trace), without_path(copy));
  EXPECT_EQ(fs::file_size(copy), 16 * kMib) << "it is outside the folder of traces";
}

TEST(Compaction, FollowsEveryCommand) {
  for (const Command& command : {Command{"report"}, {"list"}, {"export"}, {"clean"}}) {
    Job job;
    job.run(client("endings", "returns"));
    job.gpushim(command);
    EXPECT_LT(fs::file_size(job.traces().at(0)), kMib / 8) << command[0];
  }
  Job job;
  job.gpushim({"run", built("tests/clients") / "endings", "aborts"}, {.ending = dies_of(SIGABRT)});
  EXPECT_LT(fs::file_size(job.traces().at(0)), kMib / 8);
}

TEST(Compaction, LeavesTheTraceAloneIfItCannotWriteOrCannotTellThatItIsFinished) {
  Job job;
  job.run(client("endings", "returns"));
  const Path trace = job.traces().at(0);
  job.run(after("ulimit -f 8", client("endings", "returns")));
  job.run(client("endings", "returns"), {.env = broken("lock")});
  EXPECT_EQ(fs::file_size(trace), 16 * kMib);
  EXPECT_EQ(names_in(trace.parent_path()).size(), 1);
}

// Runs in the default folder, made to look as old and as large as a test needs.
class Runs : public testing::Test {
 protected:
  Options named(const std::string& name) const {
    return {.env = {{"GPUSHIM_DIR", folder_setting},
                    {"GPUSHIM_RUN", name},
                    {"GPUSHIM_TRACE_SIZE", "1M"},
                    {"CUDASIM_FAULT", "kernel=bad"}},
            .ending = kAnyEnding};
  }

  // A trace of another size than its header gives is never compacted.
  void age(const std::string& name, int days, uintmax_t bytes = kMib) const {
    for (const auto& trace : fs::directory_iterator(root / name)) {
      fs::resize_file(trace, bytes - 1);
      fs::last_write_time(trace, fs::file_time_type::clock::now() - std::chrono::days(days));
    }
  }

  void add(const std::string& name, int days, uintmax_t bytes = kMib,
           const Command& command = client("endings", "returns")) {
    job.run(command, named(name));
    age(name, days, bytes);
  }

  Output clean(Command arguments, const Ending& ending = exits(0)) {
    arguments.insert(arguments.begin(), "clean");
    return job.gpushim(arguments, {.env = {{"GPUSHIM_DIR", std::nullopt}}, .ending = ending});
  }

  // With no tally of what was dropped.
  Command runs() const {
    Command names = names_in(root);
    std::erase(names, ".dropped");
    return names;
  }

  std::string listing() { return job.gpushim({"list", root}).out; }

  Job job;
  Path root = job.folder() / ".local/state/gpushim";
  std::optional<std::string> folder_setting;
};
using Budget = Runs;
using Clean = Runs;

TEST_F(Budget, DropsTheOldestHealthyRunsUntilTheNewTraceFits) {
  add("b-oldest", 3, 400 * kMib);
  add("a-older", 2, 400 * kMib);
  add("c-old", 1, 223 * kMib);
  add("d-fits", 0);
  EXPECT_THAT(runs(), ElementsAre("a-older", "b-oldest", "c-old", "d-fits"));
  EXPECT_EQ(job.run(client("endings", "returns"), named("e-over")).err, "");
  EXPECT_THAT(runs(), ElementsAre("a-older", "c-old", "d-fits", "e-over"));
}

TEST_F(Budget, HoldsUnderGpushimRunToo) {
  add("old", 1, 1024 * kMib);
  job.gpushim({"run", built("tests/clients") / "endings", "returns"}, named("new"));
  EXPECT_THAT(runs(), ElementsAre("new"));
}

TEST_F(Budget, SparesFailedAndLiveRunsAndWhatIsNotATrace) {
  add("aborted", 9, 1000 * kMib, client("endings", "aborts"));
  add("faulted", 9, kMib, client("busy", "calls_library", {built("tests/clients") / "libdeep.so"}));
  add("mixed", 9);
  add("mixed", 9, kMib, client("endings", "calls_exit", {"1"}));
  Child live = job.start(client("endings", "waits"), named("live"));
  live.wait_for();
  job.write(root / "foreign/notes.gpushim", "mine");
  add("outside", 9);
  fs::rename(root / "outside", job.folder() / "outside");
  fs::create_directory_symlink(job.folder() / "outside", root / "link");
  add("annotated", 1);
  job.write(root / "annotated/notes.txt", "mine");
  age("live", 9, 2048 * kMib);

  add("new", 0);
  EXPECT_THAT(runs(), ElementsAre("aborted", "annotated", "faulted", "foreign", "link", "live",
                                  "mixed", "new"));
  EXPECT_THAT(names_in(root / "annotated"), ElementsAre("notes.txt"));
  EXPECT_EQ(names_in(root / "mixed").size(), 2);
  EXPECT_EQ(names_in(job.folder() / "outside").size(), 1);
}

TEST_F(Budget, DropsHealthyRunsThenRepeatsThenTheOldestFailures) {
  const Command crash = client("endings", "aborts");
  add("a-other", 9, 200 * kMib, client("endings", "calls_exit", {"3"}));
  add("b-first", 8, 200 * kMib, crash);
  add("c-repeat", 7, 200 * kMib, crash);
  add("d-repeat", 6, 200 * kMib, crash);
  add("e-healthy", 5, 200 * kMib);
  add("f-latest", 4, 200 * kMib, crash);
  add("g-next", 3, 100 * kMib, client("endings", "calls_exit", {"4"}));
  EXPECT_THAT(runs(),
              ElementsAre("a-other", "b-first", "c-repeat", "d-repeat", "f-latest", "g-next"));
  add("h-next", 2, 500 * kMib, client("endings", "calls_exit", {"5"}));
  EXPECT_THAT(runs(), ElementsAre("a-other", "b-first", "f-latest", "g-next", "h-next"));
  add("i-next", 1);
  EXPECT_THAT(runs(), ElementsAre("b-first", "f-latest", "g-next", "h-next", "i-next"));
  EXPECT_THAT(listing(), AllOf(HasSubstr("1 healthy run, 2 repeated failures, 1 old failed run"),
                               HasSubstr("2 repeats of the failure in b-first")));
  clean({"--all"});
  EXPECT_THAT(names_in(root), IsEmpty());
}

TEST_F(Budget, KeepsTheLatestFailureHoweverLarge) {
  add("huge", 1, 2048 * kMib, client("endings", "aborts"));
  add("new", 0);
  EXPECT_THAT(runs(), ElementsAre("huge", "new"));
}

TEST_F(Budget, BoundsACrashLoopWithinOneRun) {
  skip_if_emulated("it starts 300 processes");
  for (int count = 0; count < 300; ++count) {
    job.run(client("endings", "calls_exit", {count == 100 ? "4" : "3"}), named("run"));
  }
  EXPECT_LT(names_in(root / "run").size(), 200);
  const Json report = job.report({root / "run"});
  EXPECT_THAT(report["warnings"].dump(), HasSubstr("failed in the same way as others"));
  EXPECT_THAT(each(report["processes"], "ending"), testing::Contains(HasSubstr("4")));
}

TEST_F(Budget, BoundsOneRunsWorkersAndTrialsButKeepsWhatFailedOrLives) {
  const Command worker = client("endings", "counts_devices");
  const Command trial = client("endings", "returns");
  const auto run = [&](const Command& command, int times) {
    for (int done = 0; done < times; ++done) job.run(command, named("run"));
    return names_in(root / "run").size();
  };
  Child live = job.start(client("endings", "waits"), named("run"));
  live.wait_for();
  run(client("endings", "aborts"), 1);
  run(trial, 8);
  EXPECT_EQ(run(worker, 64), 2 + 8 + 64);
  EXPECT_EQ(run(worker, 1), 2 + 8 + 1);
  EXPECT_EQ(run(trial, 56), 2 + 64 + 1);
  EXPECT_EQ(run(trial, 1), 2 + 1);
  EXPECT_THAT(job.gpushim({"report", root / "run"}).out,
              AllOf(HasSubstr("aborted"), HasSubstr("earlier processes")));
}

TEST_F(Budget, DoesNotApplyToAFolderThatTheUserNamed) {
  folder_setting = root;
  add("old", 9, 2048 * kMib);
  add("new", 0);
  EXPECT_THAT(runs(), ElementsAre("new", "old"));
}

TEST_F(Clean, RemovesOldRunsAndSaysWhatItKept) {
  add("failed", 8, kMib, client("endings", "aborts"));
  add("healthy", 8);
  add("recent", 6);
  EXPECT_THAT(clean({"--dry-run"}).out,
              AllOf(HasSubstr(root / "failed"), HasSubstr("Would remove 2 runs")));
  EXPECT_EQ(names_in(root).size(), 3);
  EXPECT_THAT(clean({}).out,
              AllOf(HasSubstr("Removed 2 runs (2.0 MiB)"), HasSubstr("Kept 1 run newer than 7d")));
  EXPECT_THAT(runs(), ElementsAre("recent"));
  clean({"--all"});
  EXPECT_THAT(runs(), IsEmpty());
}

TEST_F(Clean, RefusesAnEmptyName) {
  add("run", 9);
  EXPECT_THAT(clean({"--all", ""}, exits(2)).err, HasSubstr("is empty"));
  EXPECT_THAT(runs(), ElementsAre("run"));
}

TEST_F(Clean, TakesAgesAsPeopleTypeThem) {
  add("run", 2);
  for (const char* typed : {"1d", "1 Day", "47H", "1.5 days", "0.2w", "90min", "0s"}) {
    EXPECT_THAT(clean({"-n", "--older-than", typed}).out, HasSubstr("remove 1 run")) << typed;
  }
  for (const char* typed : {"3d", "49 hours", "1w"}) {
    EXPECT_THAT(clean({"-n", "--older-than", typed}).out, HasSubstr("remove 0 runs")) << typed;
  }
  for (const char* typed : {"7", "d", "1 month", "5ms", "-1d", "1,5d"}) {
    EXPECT_THAT(clean({std::string("--older-than=") + typed}, exits(2)).err,
                HasSubstr("such as 30m"));
  }
  EXPECT_THAT(runs(), ElementsAre("run"));
}

TEST_F(Clean, RemovesANamedRunOfAnyAgeButNothingAfterASlip) {
  add("first", 0);
  add("second", 0);
  EXPECT_THAT(clean({"first", "secnod"}, exits(2)).err, HasSubstr("secnod"));
  EXPECT_THAT(clean({job.write("train.py", "")}, exits(2)).err, HasSubstr("not a gpushim trace"));
  clean({root});
  EXPECT_THAT(runs(), ElementsAre("first", "second"));
  clean({"first"});
  EXPECT_THAT(runs(), ElementsAre("second"));
}

TEST_F(Clean, DeletesNothingButFinishedTraces) {
  add("outside", 9);
  fs::rename(root / "outside", job.folder() / "outside");
  fs::create_directory_symlink(job.folder() / "outside", root / "link");
  job.write(root / "run/killed-while-starting.gpushim.new", "");
  add("run", 9);
  fs::create_symlink(fs::directory_iterator(job.folder() / "outside")->path(),
                     root / "run/link.gpushim");
  job.write(root / "run/checkpoint.pt", "");
  job.write(root / "run/notes.gpushim", "mine");
  fs::create_directory(root / "empty");
  Child live = job.start(client("endings", "waits"), named("live"));
  live.wait_for();

  EXPECT_THAT(clean({"--all"}).out, HasSubstr("Kept 1 run still in progress"));
  EXPECT_THAT(runs(), ElementsAre("empty", "link", "live", "run"));
  EXPECT_THAT(names_in(root / "run"),
              ElementsAre("checkpoint.pt", "link.gpushim", "notes.gpushim"));
  EXPECT_EQ(names_in(job.folder() / "outside").size(), 1);
}

TEST(TypedSettings, NameTheSameFolderAndRun) {
  for (const std::string folder : {"~/my traces", "$HOME/my traces", "${HOME}/my traces/",
                                   "my traces", "\"./my traces\"", " 'my traces'\r"}) {
    Job job;
    const Options options = {.env = {{"GPUSHIM_DIR", folder}, {"GPUSHIM_RUN", " \"first try\"\r"}}};
    job.run(after("mkdir elsewhere && cd elsewhere", client("endings", "returns")), options);
    EXPECT_EQ(names_in(job.folder() / "my traces/first try").size(), 1) << folder;
    EXPECT_THAT(job.gpushim({"list"}, options).out, HasSubstr("first try")) << folder;
  }
}

TEST(TypedSettings, CannotTakeARunOutOfItsFolder) {
  Job job;
  job.run(client("endings", "returns"), {.env = {{"GPUSHIM_RUN", "../up"}}});
  EXPECT_THAT(names_in(job.trace_folder()), ElementsAre("_._up"));
}

TEST(TypedSettings, GetOneLineEachFromTheBareShimWhichGoesOn) {
  Job job;
  const Output output = job.run(after("env true", kFillsItsLimit),
                                {.env = {{"GPUSHIM_LIMIT", "1"}, {"GPUSHIM_LIMT", "1G"}}});
  EXPECT_EQ(output.number("second"), 0);
  EXPECT_THAT(output.err, AllOf(HasSubstr("GPUSHIM_LIMIT=1: it takes a size with its unit"),
                                HasSubstr("ignoring GPUSHIM_LIMT")));
  EXPECT_EQ(std::count(output.err.begin(), output.err.end(), '\n'), 2) << output.err;
}

TEST(Secrets, AnOutputFileIsAsPrivateAsTheTrace) {
  Job job;
  job.run(client("endings", "returns"));
  fs::permissions(job.write("old.html", ""), fs::perms::others_read, fs::perm_options::add);
  for (const auto& [command, name] : {std::pair("report", "old.html"), {"export", "new.json"}}) {
    job.run(after("umask 0", {built("gpushim"), command, "-o", name}), {.shim = false});
    EXPECT_EQ(fs::status(job.folder() / name).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST(Secrets, DoNotReachTheTrace) {
  Job job;
  job.run(client("endings", "returns",
                 {"--hf-token", "MADEUP1", "db.password=MADEUP2", "https://me:MADEUP3@example.org/",
                  "--lr", "0.125"}),
          {.env = {{"HF_TOKEN", "MADEUP4"},
                   {"TF_TOKEN_example", "MADEUP5"},
                   {"CUDA_LICENSE", "MADEUP6"},
                   {"CUDA_HOME", "https://me:MADEUP7@example.org/"},
                   {"CUDA_MODULE_LOADING", "EAGER"}}});
  const std::string bytes = read_file(job.traces().at(0));
  EXPECT_EQ(bytes.find("MADEUP"), std::string::npos);
  const Json process = job.process();
  EXPECT_EQ(process["command"].back(), "0.125");
  EXPECT_EQ(process["environment"]["CUDA_MODULE_LOADING"], "EAGER");
}

}  // namespace
}  // namespace e2e
