// `gpushim bundle`, and what reads its file.
#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const Environment kFault = {{"CUDASIM_FAULT", "kernel=gather"}};

class Bundle : public testing::Test {
 protected:
  // From a copy of the program, which the test can remove.
  Output run(const std::string& scenario, const Options& options) {
    Command command = client("clues", scenario);
    fs::copy_file(command[0], program);
    command[0] = program;
    return job.run(command, options);
  }

  void leave_only_the_bundle() {
    job.gpushim({"bundle", "-o", "sent"});
    fs::remove(program);
    fs::remove_all(job.trace_folder());
  }

  // Without the commands at its end, which name the run.
  std::string output(Command words, const std::string& path) {
    words.insert(words.begin() + 1, path);
    const std::string out = job.gpushim(words).out;
    return out.substr(0, out.find("\nMore  "));
  }

  std::string refusal(const std::string& bytes) {
    job.write("bad", bytes);
    return job.gpushim({"report", "bad"}, {.ending = exits(2)}).err;
  }

  Job job;
  Path program = job.folder() / "program";
};

TEST_F(Bundle, GivesEveryOutputWithoutTheProgramItsDumpOrItsTraces) {
  Environment environment = kFault;
  environment["GPUSHIM_BLAME"] = "dump";
  const Output ran = run("frees_after_a_capture", {.env = environment, .ending = dies_of(SIGABRT)});
  std::map<Command, std::string> outputs = {{{"report"}, ""},
                                            {{"report", "--stacks"}, ""},
                                            {{"report", "--full"}, ""},
                                            {{"report", "--format=json"}, ""},
                                            {{"report", "--format=html"}, ""},
                                            {{"export"}, ""},
                                            {{"export", "--format=jsonl"}, ""},
                                            {{"export", "--format=folded"}, ""}};
  for (auto& [words, before] : outputs) before = output(words, job.trace_folder());
  leave_only_the_bundle();
  for (const auto& [words, before] : outputs)
    EXPECT_EQ(output(words, "sent"), before) << words.back();
  EXPECT_THAT(job.text({"sent"}),
              AllOf(HasSubstr("clues.cpp:" + std::to_string(ran.number("guilty"))),
                    HasSubstr("AT(\"guilty\")"), HasSubstr("Warp Illegal Address")));
}

TEST_F(Bundle, ListsWhatItHoldsAndHoldsNoMoreOfTheSource) {
  const Path script = job.write("fails.py",
                                "import ctypes\n"
                                "unrelated = 'never quoted'\n\n"
                                "neighbour = 'shown on the page'\n"
                                "ctypes.CDLL('libcuda.so.1').cuInit(0)\n"
                                "dict(password='MADEUP')['missing']\n");
  job.run({"/usr/bin/python3", "fails.py"}, {.ending = exits(1)});
  EXPECT_THAT(job.gpushim({"bundle", "--dry-run", "--full", "-o", "sent"}).out,
              AllOf(HasSubstr(" of fails.py"), HasSubstr("shown on the page"),
                    HasSubstr("['missing']"), Not(HasSubstr("MADEUP"))));
  EXPECT_FALSE(fs::exists(job.folder() / "sent"));

  job.gpushim({"bundle", "-o", "sent.gz"});
  EXPECT_EQ(fs::status(job.folder() / "sent.gz").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  // As a browser may do.
  job.run({"gzip", "--decompress", "sent.gz"}, {.shim = false});
  EXPECT_THAT(
      read_file(job.folder() / "sent"),
      AllOf(HasSubstr("['missing']"), Not(HasSubstr("MADEUP")), Not(HasSubstr("never quoted"))));
  fs::remove(script);
  EXPECT_THAT(job.text({"sent"}), HasSubstr("['missing']"));
}

TEST_F(Bundle, HoldsNoLineFromTheMiddleOfASecret) {
  job.write("fails.py",
            "import ctypes\nctypes.CDLL('libcuda.so.1').cuInit(0)\n"
            "password = '''one\nMADEUP''' + {}['missing']\n");
  job.run({"/usr/bin/python3", "fails.py"}, {.ending = exits(1)});
  job.gpushim({"bundle", "-o", "sent.gz"});
  const auto is_masked = AllOf(HasSubstr("['missing']"), Not(HasSubstr("MADEUP")));
  EXPECT_THAT(job.run({"zcat", "sent.gz"}, {.shim = false}).out, is_masked);
  EXPECT_THAT(job.text(), is_masked);
}

TEST_F(Bundle, ThatCannotBeWrittenLeavesTheEarlierOne) {
  run("frees_after_a_capture", {.env = kFault});
  job.write("sent", "earlier");
  job.run({"sh", "-c", "trap '' XFSZ; ulimit -f 1; exec $0 bundle -o sent", built("gpushim")},
          {.ending = exits(2), .shim = false});
  EXPECT_EQ(read_file(job.folder() / "sent"), "earlier");
  job.gpushim({"bundle", "-o", "sent"});
  EXPECT_EQ(job.report({"sent"}), job.report());
}

TEST_F(Bundle, NeverQuotesTheReadersOwnFiles) {
  // It is older than the run, so a trace alone would quote it.
  job.write("theirs/fails.py", "one\ntwo\nthe reader's own\n");
  job.write("mine/fails.py",
            "import ctypes\nctypes.CDLL('libcuda.so.1').cuInit(0)\n{}['missing']\n");
  fs::create_directory_symlink("mine", job.folder() / "code");
  job.run({"/usr/bin/python3", job.folder() / "code/fails.py"}, {.ending = exits(1)});
  fs::remove(job.folder() / "code");
  job.gpushim({"bundle", "-o", "sent"});
  fs::create_directory_symlink("theirs", job.folder() / "code");
  EXPECT_THAT(job.text(), HasSubstr("the reader's own"));
  EXPECT_THAT(job.text({"sent"}),
              AllOf(HasSubstr("fails.py:3"), Not(HasSubstr("the reader's own"))));
}

TEST_F(Bundle, KeepsARunningJobAsItWas) {
  job.write("waits.py",
            "import ctypes\n"
            "ctypes.CDLL('libcuda.so.1').cuInit(0)\n"
            "print('ready=1', flush=True)\n"
            "input()\n");
  Child child = job.start({"/usr/bin/python3", "waits.py"});
  child.wait_for();
  const Json live = job.process();
  job.write("sent", job.gpushim({"bundle", "-o", "-"}).out);
  child.resume();
  child.finish();
  const Json kept = job.report({"sent"});
  EXPECT_EQ(kept["processes"][0]["ending"]["kind"], "running");
  EXPECT_EQ(kept["processes"][0]["position"]["source"], live["position"]["source"]);
  EXPECT_EQ(job.report({"sent"}), kept);
  EXPECT_THAT(job.text({"sent"}), HasSubstr(", as of 20"));
}

TEST_F(Bundle, OfManyRanksHasEachOfThem) {
  constexpr int kRanks = 34;
  for (int rank = 0; rank < kRanks; ++rank) {
    const Environment place = {{"RANK", std::to_string(rank)},
                               {"WORLD_SIZE", std::to_string(kRanks)},
                               {"GPUSHIM_RUN", "job"},
                               {"GPUSHIM_TRACE_SIZE", "1MiB"}};
    job.run(rank == 7 ? client("endings", "aborts") : client("endings", "returns"),
            {.env = place, .ending = kAnyEnding});
  }
  const Json before = job.report();
  const std::string one = output({"report", "--rank=20"}, job.trace_folder());
  EXPECT_THAT(job.gpushim({"bundle"}).out, HasSubstr("gpushim report job.bundle.gz"));
  fs::remove_all(job.trace_folder());
  EXPECT_EQ(job.report({"job.bundle.gz"}), before);
  EXPECT_THAT(job.gpushim({"export", "job.bundle.gz"}).err, HasSubstr("events of 33 processes"));
  EXPECT_EQ(output({"report", "--rank=20"}, "job.bundle.gz"), one);
}

TEST_F(Bundle, ThatIsDamagedOrNewerIsRefusedWithTheReason) {
  run("frees_after_a_capture", {.env = kFault});
  leave_only_the_bundle();
  const std::string bytes = read_file(job.folder() / "sent");
  std::string flipped = bytes;
  flipped[bytes.size() - 100] ^= 1;
  for (const std::string& bad : {bytes.substr(0, bytes.size() / 2), flipped,
                                 std::string("gpushim bundle 1\n1\n99999999999\n"),
                                 std::string("gpushim bundle 1\r\n0\r\n")}) {
    EXPECT_THAT(refusal(bad), HasSubstr("truncated or damaged"));
  }
  EXPECT_THAT(refusal("gpushim bundle 2\n"), HasSubstr("use a newer one"));
  EXPECT_THAT(refusal("gpushim bundle 1\n0\n"), HasSubstr("holds no traces"));
  EXPECT_THAT(job.gpushim({"report", "sent", "sent"}, {.ending = exits(2)}).err,
              HasSubstr("alone"));
  EXPECT_THAT(job.gpushim({"bundle", "sent"}, {.ending = exits(2)}).err, HasSubstr("already"));
}

}  // namespace
}  // namespace e2e
