// What a report makes of a fault's other evidence: an assertion, a core dump, the kernel's log.
#include <csignal>

#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Clues : public testing::Test {
 protected:
  Output run(const std::string& scenario, Options options = {}, const Command& arguments = {}) {
    options.env.insert({"CUDASIM_FAULT", "kernel=gather"});
    return job.run(client("clues", scenario, arguments), options);
  }

  std::string said(const char* part) { return job.report()["verdict"][part].dump(); }
  static std::string at(const Output& output, const char* label) {
    return "at [^ ]*clues.cpp:" + std::to_string(output.number(label));
  }

  Job job;
};

TEST_F(Clues, MemoryFreedSinceACaptureIsNamed) {
  const Output output = run("frees_after_a_capture");
  EXPECT_THAT(
      said("evidence"),
      ContainsRegex(
          "256.0 MiB that was allocated when the CUDA graph was captured has since been freed " +
          at(output, "free") + " in frees_after_a_capture\\."));
}

TEST_F(Clues, ALaunchOnAGpuWithNoneOfTheMemoryIsNamed) {
  run("launches_on_the_wrong_gpu", {.env = {{"CUDASIM_DEVICES", "2"}}});
  EXPECT_THAT(said("evidence"), HasSubstr("memory is on GPU 1, and the kernel ran on GPU 0"));
  EXPECT_THAT(said("advice"), HasSubstr("cudaSetDevice(1)"));
}

TEST_F(Clues, AnAssertionIsJoinedByNameAndShapeAndIsPrintedAsBefore) {
  const Environment environment = {{"CUDASIM_FAULT", "kernel=gather,nth=2,code=710"},
                                   {"GPUSHIM_QUIET", "1"}};
  const Output output = run("asserts", {.env = environment});
  EXPECT_EQ(job.report()["verdict"]["location"]["line"], output.number("guilty"));
  EXPECT_EQ(job.process()["device_assert"]["block"], Json({8, 0, 0}));
  EXPECT_THAT(output.err, HasSubstr("Assertion `false` failed"));
  EXPECT_EQ(output.err, run("asserts", {.env = environment, .shim = false}).err);
}

TEST_F(Clues, ADumpSplitsAGraphAndGoesWithItsRun) {
  const Output output = run("frees_after_a_capture",
                            {.env = {{"GPUSHIM_BLAME", "dump"}}, .ending = dies_of(SIGABRT)});
  const Json report = job.report();
  EXPECT_EQ(report["verdict"]["cause"], "kernel-fault");
  EXPECT_EQ(report["verdict"]["location"]["line"], output.number("guilty"));
  EXPECT_THAT(said("evidence"),
              HasSubstr("Warp Illegal Address in gather, in block (0,0,0), thread (31,0,0)"));
  job.gpushim({"clean", "--all"});
  EXPECT_TRUE(std::filesystem::is_empty(job.trace_folder()));
}

TEST_F(Clues, ADumpIsFoundWhereTheUserHadItWritten) {
  const std::string elsewhere = job.folder() / "at-%t.%p";
  for (const Environment& environment :
       {Environment{{"CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1"}},
        Environment{{"GPUSHIM_BLAME", "dump"}, {"CUDA_COREDUMP_FILE", "mine"}},
        Environment{{"GPUSHIM_BLAME", "dump"}, {"CUDA_COREDUMP_FILE", elsewhere}}}) {
    const Output output =
        run("frees_after_a_capture", {.env = environment, .ending = dies_of(SIGABRT)});
    const Json verdict = job.report()["verdict"];
    EXPECT_EQ(verdict["cause"], "kernel-fault");
    EXPECT_EQ(verdict["location"]["line"], output.number("guilty"));
  }
}

TEST_F(Clues, ADumpFromAnotherTimeIsNotTaken) {
  run("frees_after_a_capture", {.env = {{"GPUSHIM_BLAME", "dump"}, {"CUDA_COREDUMP_FILE", "mine"}},
                                .ending = dies_of(SIGABRT)});
  const auto written = std::filesystem::last_write_time(job.folder() / "mine");
  for (const std::chrono::hours shift : {std::chrono::hours(-1), std::chrono::hours(1)}) {
    std::filesystem::last_write_time(job.folder() / "mine", written + shift);
    EXPECT_THAT(said("evidence"), HasSubstr("gpushim found no dump"));
  }
}

TEST_F(Clues, ACommandThatDumpsArePipedToIsNotRecorded) {
  run("frees_after_a_capture",
      {.env = {{"GPUSHIM_BLAME", "dump"}, {"CUDA_COREDUMP_FILE", "| upload hunter2"}},
       .ending = dies_of(SIGABRT)});
  const std::string report = job.report().dump();
  EXPECT_THAT(report, HasSubstr("CUDA_ENABLE_COREDUMP_ON_EXCEPTION"));
  EXPECT_THAT(report, Not(HasSubstr("hunter2")));
}

TEST_F(Clues, ADumpThatTheUserMadeIsJoinedOnlyToItsOwnRun) {
  const Output output =
      run("frees_after_a_capture",
          {.env = {{"CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1"}, {"CUDA_COREDUMP_FILE", "mine"}},
           .ending = dies_of(SIGABRT)});
  EXPECT_EQ(job.report({"mine"})["verdict"]["location"]["line"], output.number("guilty"));
  run("frees_after_a_capture");
  EXPECT_THAT(
      job.gpushim({"report", "mine"}, {.ending = exits(2)}).err,
      HasSubstr(
          "mine is not from this run; give the run that it is from too. It shows Warp Illegal "
          "Address in gather"));
}

TEST_F(Clues, AnOldDriverIsNotAskedForADump) {
  const Output output =
      run("frees_after_a_capture",
          {.env = {{"GPUSHIM_BLAME", "dump"}, {"CUDASIM_DRIVER_VERSION", "12020"}}});
  EXPECT_THAT(output.err, HasSubstr("needs a driver for CUDA 12.4"));
}

TEST_F(Clues, TheKernelsLogPlacesTheAddressIfTheLineIsThisProcesss) {
  skip_if_emulated("it preloads a second library");
  const Environment environment = {{"LD_PRELOAD", built("libgpushim.so").string() + ':' +
                                                      built("tests/clients/"
                                                            "libkernel_log.so")
                                                          .string()}};
  const Output output = run("overruns", {.env = environment}, {"1"});
  EXPECT_THAT(said("evidence"), ContainsRegex("Xid 31. shows a write of 0x[0-9a-f]+, 4.0 KiB past "
                                              "the end of a block of 4.0 MiB allocated " +
                                              at(output, "block")));
  run("overruns", {.env = environment}, {"0"});
  EXPECT_THAT(said("evidence"), Not(HasSubstr("Xid")));
}

}  // namespace
}  // namespace e2e
