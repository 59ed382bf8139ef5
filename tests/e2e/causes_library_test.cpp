// Libraries and their handles: what the shim records, that it changes nothing, and the causes that
// rest on it. The client is "causes".
#include <dlfcn.h>

#include <csignal>

#include "tests/e2e/causes.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

class Libraries : public Causes {
 protected:
  static Path dnn(const std::string& file = "") { return built("tests/clients/dnn") / file; }

  // A copy of the library, and a link to it as the loader wants one.
  std::string install(const Path& file) const {
    const Path path = job.folder() / file;
    fs::create_directories(path.parent_path());
    fs::copy(built("tests/clients/libcauses_dnn.so"), path);
    const std::string link =
        path.string().substr(0, path.string().find('.', path.string().rfind(".so.") + 4));
    if (link != path) fs::create_symlink(path.filename(), link);
    return link;
  }

  static Environment searching(const Path& folder, Environment more = {}) {
    more["LD_LIBRARY_PATH"] = folder.string() + ":" + built("sim").string();
    return more;
  }

  Finding create(const std::string& library, const std::string& script, Environment env = {},
                 const Ending& ending = exits(1)) {
    env["DNN_SCRIPT"] = script;
    return diagnose("start open=" + library + " create", env, ending);
  }

  // Skips the test on a machine that has the library.
  static bool is_installed(const char* library) { return dlopen(library, RTLD_LAZY) != nullptr; }
};

TEST_F(Libraries, HandlesAreCountedOnceHoweverTheyAreReached) {
  job.run(client("causes_linked", "creates"),
          {.env = searching(dnn(), {{"DNN_SCRIPT", "allocate"}})});
  Json process = job.process();
  EXPECT_EQ(process["calls"]["cudnnCreate"], 2);
  EXPECT_EQ(process["calls"]["cuMemAlloc"], 2);
  EXPECT_THAT(each(process["libraries"], "needed_by"), Contains(HasSubstr("causes_linked")));

  diagnose("start open=libcudnn.so.9 create close open=libcudnn.so.8 create", searching(dnn()),
           exits(0));
  EXPECT_EQ(job.process()["calls"]["cudnnCreate"], 2);
}

TEST_F(Libraries, EveryHandleCallGetsItsArgumentsAndHasItsStatusNamed) {
  for (const char* name : {"libcublas.so", "libcusolver.so", "libcusparse.so", "libcufft.so"}) {
    fs::copy(built("tests/clients/libcauses_handles.so"), job.folder() / name);
  }
  const Command command = client("causes_handles", "creates_each");
  const std::string arguments = job.run(command, {.shim = false}).out;
  EXPECT_THAT(arguments, HasSubstr("cufftPlanMany 1 2 3 4 5 6 7 8 9 10 11\n"));
  EXPECT_EQ(job.run(command).out, arguments);

  Json process = job.process();
  Json errors = Json::object();
  for (const Json& error : process["errors"]) {
    EXPECT_EQ(error["count"], 2) << error;
    errors[error["call"].get<std::string>()] = error["name"];
  }
  EXPECT_EQ(errors, Json({{"cublasCreate", "CUBLAS_STATUS_ALLOC_FAILED"},
                          {"cublasLtCreate", "CUBLAS_STATUS_ALLOC_FAILED"},
                          {"cusolverDnCreate", "CUSOLVER_STATUS_ALLOC_FAILED"},
                          {"cusolverSpCreate", "CUSOLVER_STATUS_ALLOC_FAILED"},
                          {"cusparseCreate", "CUSPARSE_STATUS_ALLOC_FAILED"},
                          {"cufftCreate", "CUFFT_ALLOC_FAILED"},
                          {"cufftPlan1d", "CUFFT_ALLOC_FAILED"},
                          {"cufftPlan2d", "CUFFT_ALLOC_FAILED"},
                          {"cufftPlan3d", "CUFFT_ALLOC_FAILED"},
                          {"cufftPlanMany", "CUFFT_ALLOC_FAILED"}}));
}

TEST_F(Libraries, EachClientReachesTheReleaseThatItWasLinkedTo) {
  const std::string wanted =
      dnn("libcudnn.so.8").string() + "\n" + dnn("libcudnn.so.9").string() + "\n";
  for (const char* list : {"open=libuser8.so whose open=libuser9.so whose",
                           "open_global=libuser8.so whose open_global=libuser9.so whose"}) {
    const Command command = steps(list);
    for (const bool shim : {false, true}) {
      EXPECT_EQ(job.run(command, {.env = searching(dnn()), .shim = shim}).out, wanted)
          << list << shim;
    }
  }
}

TEST_F(Libraries, ACallThatOnlyTheShimExportsIsNotFound) {
  job.run(steps("find=cudnnCreate"), {.ending = exits(1)});
  job.run(steps("open_global=libcudnn.so.9 find=cudnnCreate"), {.env = searching(dnn())});
}

TEST_F(Libraries, TheLoaderSearchesAndComplainsAsWithoutTheShim) {
  // The first is found only through the program's own RUNPATH.
  const Command command = steps("open=libcauses_dnn.so ?open=libcudnn.so.77 ?open=libabsent.so");
  const std::string complaints = job.run(command, {.shim = false}).err;
  EXPECT_THAT(complaints, HasSubstr("libcudnn.so.77: cannot open"));
  EXPECT_EQ(job.run(command).err, complaints);
}

TEST_F(Libraries, OtherLoadsLeaveNoTrace) {
  job.run(steps(
      "open=libm.so.6 ?open=libcurl.so.77 ?open=cublas.cpython-312.so ?probe=libcudnn.so.77"));
  EXPECT_THAT(job.traces(), testing::IsEmpty());
}

TEST_F(Libraries, VersionsComeFromTheFileOrItsWheel) {
  const std::string plain = install("usr/libcudnn.so.8.9.7");
  const std::string wheel = install("site-packages/nvidia/cublas/lib/libcublas.so.12");
  job.write("site-packages/nvidia_cublas_cu11-11.11.3.6.dist-info/RECORD", "");
  job.write("site-packages/nvidia_cublas_cu12-12.4.5.8.dist-info/RECORD", "");
  job.write("site-packages/nvidia_cublasmp_cu12-12.0.dist-info/RECORD", "");
  diagnose("open=" + plain + " open=" + wheel, {}, exits(0));
  const Json libraries = job.process()["libraries"];
  EXPECT_THAT(each(libraries, "version"), AllOf(Contains("8.9.7"), Contains("12.4.5.8")));
  EXPECT_THAT(each(libraries, "path"), Contains(plain + ".9.7"));
}

TEST_F(Libraries, AFailedHandleIsTheFailureWithItsStatusAndLine) {
  const Finding found = create(dnn("libcudnn.so.9"), "status=4000");
  EXPECT_EQ(found.cause, "unknown");
  EXPECT_THAT(found.facts,
              HasSubstr("CUDNN_STATUS_INTERNAL_ERROR (4000), with 16.0 GiB of GPU memory free"));
  EXPECT_THAT(found.advice, HasSubstr("CUDNN_LOGDEST_DBG=stderr"));
  const Json failure = job.process()["failure"];
  EXPECT_EQ(failure["call"], "cudnnCreate");
  EXPECT_EQ(failure["code"], 4000);
  EXPECT_THAT(job.text(), HasSubstr(line("create")));
  // cuDNN 8's number for the same, and one that the driver uses for something else.
  EXPECT_THAT(create(dnn("libcudnn.so.8"), "status=4").facts,
              HasSubstr("CUDNN_STATUS_INTERNAL_ERROR (4)"));
  EXPECT_EQ(create(dnn("libcudnn.so.8"), "status=2").cause, "unknown");
}

TEST_F(Libraries, AHandleThatIsMadeAtTheSecondTryIsNoFailure) {
  const std::string list = "start open=libcudnn.so.9 script=status=4000 ?create ";
  Finding found = diagnose(list + "script= create fail", searching(dnn()));
  EXPECT_EQ(found.cause, "framework-error");
  found = diagnose(list + "launch=a sync", searching(dnn()), exits(0));
  EXPECT_EQ(found.cause, "none");
  EXPECT_THAT(found.warnings, HasSubstr("A library failed to initialize"));
}

TEST_F(Libraries, AHandleInABrokenContextIsAnEcho) {
  const Finding found = diagnose("start launch=bad ?sync open=libcudnn.so.9 script=allocate create",
                                 searching(dnn(), {{"CUDASIM_FAULT", "kernel=bad,code=710"}}));
  EXPECT_EQ(found.cause, "kernel-fault");
  EXPECT_THAT(found.ruled_out, HasSubstr("Not a bug in the library: cudnnCreate"));
}

// One message, for which four remedies go round.
TEST_F(Libraries, StoryOfCudnnFailingToInitialise) {
  const std::string library = install("new/libcudnn.so.9.1.0");
  const std::string part = install("new/libcudnn_ops.so.9.1.0");
  const std::string stray = install("old/libcudnn_graph.so.9.0.0");

  EXPECT_EQ(diagnose("start allocate=16350 open=" + library + " script=allocate create").cause,
            "pool-starved-library");

  Finding found = create(library, "load=" + part + " load=libcudnn_absent.so.9");
  EXPECT_EQ(found.cause, "library-missing");
  EXPECT_THAT(found.facts, HasSubstr("libcudnn_absent.so.9: cannot open shared object file"));
  EXPECT_THAT(found.ruled_out, HasSubstr("Not out of memory"));

  found = create(library, "load=libcudnn_graph.so.9 status=4000", searching(job.folder() / "old"));
  EXPECT_EQ(found.cause, "library-mixed");
  EXPECT_THAT(found.facts, AllOf(HasSubstr(library + ".1.0"), HasSubstr(stray + ".0.0")));
  EXPECT_THAT(found.advice, HasSubstr("LD_LIBRARY_PATH=" + built("sim").string() + " "));

  job.write(".nv", "a file, where the cache should be");
  EXPECT_EQ(create(library, "load=" + part + " module",
                   {{"CUDASIM_FAIL", "call=cuModuleLoadData,code=304"}})
                .cause,
            "jit-cache");
}

TEST_F(Libraries, AProbeInsideAStarvedHandleIsNotTheCause) {
  const Finding found =
      diagnose("start allocate=16350 open=libcudnn.so.9 create",
               searching(dnn(), {{"DNN_SCRIPT", "try=libcudnn_ext.so.9 allocate"}}));
  EXPECT_EQ(found.cause, "pool-starved-library");
}

TEST_F(Libraries, MissingOnlyIfNothingStoodInAndNothingFollowed) {
  Finding found = diagnose("start open=libcudnn.so.77");
  EXPECT_EQ(found.cause, "library-missing");
  EXPECT_THAT(found.advice, HasSubstr("Install cuDNN"));
  EXPECT_EQ(diagnose("start ?open=libcudnn.so.77 launch=a sync fail").cause, "framework-error");
  EXPECT_EQ(diagnose("start ?open=libcudnn.so.9.1 open=libcudnn.so.9 fail", searching(dnn())).cause,
            "framework-error");

  found = diagnose("init ?open=libcudnn.so.77", {}, exits(0));
  EXPECT_EQ(found.cause, "none");
  EXPECT_THAT(found.warnings, HasSubstr("libcudnn.so.77 could not be loaded"));
}

TEST_F(Libraries, OneThatCannotBeMappedIsNotMissing) {
  for (const std::string name : {"libcudnn.so.9", "libcuda.so.1"}) {
    fs::copy(built("tests/clients/libcauses_huge.so"), job.folder() / name);
    const Finding found = diagnose("address_space=1024 open=" + (job.folder() / name).string());
    EXPECT_EQ(found.cause, "library-no-memory");
    EXPECT_THAT(found.facts, HasSubstr(name + " was found"));
    EXPECT_THAT(found.advice, HasSubstr("ulimit -v"));
  }
  diagnose("start allocate=4000 address_space=1024 open=" +
           (job.folder() / "libcudnn.so.9").string());
  EXPECT_THAT(job.text(), AllOf(HasSubstr("The host had"), testing::Not(HasSubstr("GPU 0"))));
}

TEST_F(Libraries, MissingDependencyOfAnExtensionIsNamed) {
  if (is_installed("libcudnn.so.8")) GTEST_SKIP() << "this machine has libcudnn.so.8";
  const Finding found = diagnose("open=" + dnn("libuser8.so").string());
  EXPECT_EQ(found.cause, "library-missing");
  EXPECT_THAT(found.facts, AllOf(HasSubstr("libcudnn.so.8 could not be loaded"),
                                 HasSubstr("needed by " + dnn("libuser8.so").string())));
}

TEST_F(Libraries, RunCoversAProgramThatCannotStart) {
  if (is_installed("libcudnn.so.8")) GTEST_SKIP() << "this machine has libcudnn.so.8";
  Command command = client("causes_linked", "creates");
  command.insert(command.begin(), {"run", "--"});
  EXPECT_THAT(job.gpushim(command, {.ending = exits(127)}).err,
              HasSubstr("libcudnn.so.8 could not be loaded"));
  EXPECT_EQ(finding_of(job).cause, "library-missing");

  Job other;
  other.gpushim({"run", "--", "sh", "-c", "exit 127"}, {.ending = exits(127)});
  EXPECT_THAT(other.traces(), testing::IsEmpty());
}

TEST_F(Libraries, MixedWhenAnOlderCopyLacksTheSymbol) {
  fs::create_directory(job.folder() / "old");
  fs::copy(dnn("libcudnn.so.8"), job.folder() / "old/libcudnn.so.9");
  const Finding found =
      diagnose("open=" + dnn("libuser9.so").string(), searching(job.folder() / "old"));
  EXPECT_EQ(found.cause, "library-mixed");
  EXPECT_THAT(found.facts,
              AllOf(HasSubstr("different version of cuDNN"), HasSubstr("old/libcudnn.so.9")));
}

TEST_F(Libraries, TwoMajorVersionsOrAnUnusedMixtureAreNotBlamed) {
  const std::string nine = install("new/libcudnn.so.9.1.0");
  const std::string eight = install("old/libcudnn_ops_infer.so.8.9.7");
  const std::string stray = install("old/libcudnn_graph.so.9.0.0");
  EXPECT_EQ(create(nine, "load=" + eight + " status=4000").cause, "unknown");
  EXPECT_EQ(diagnose("start open=" + nine + " open=" + stray + " launch=a sync fail").cause,
            "framework-error");
}

TEST_F(Libraries, TooOldOnlyForANewerGpu) {
  const std::string library = install("old/libcudnn.so.7.6.5");
  const Finding found = create(library, "status=4", {{"CUDASIM_CAPABILITY", "86"}});
  EXPECT_EQ(found.cause, "library-too-old");
  EXPECT_THAT(found.facts,
              AllOf(HasSubstr("needs cuDNN 8.0 or later"), HasSubstr("libcudnn.so.7.6.5")));
  EXPECT_EQ(create(library, "status=4", {{"CUDASIM_CAPABILITY", "75"}}).cause, "unknown");
}

// On Windows the process ends with 0xC0000409, and no message.
TEST_F(Libraries, StoryOfASilentEndJustAfterCudnnLoads) {
  const std::string library = install("usr/libcudnn.so.8.9.7");
  const std::string part = install("usr/libcudnn_ops_infer.so.8.9.7");
  Finding found =
      create(library, "need=" + part + " need=libcudnn_absent.so.8", {}, dies_of(SIGABRT));
  EXPECT_EQ(found.cause, "library-missing");
  EXPECT_THAT(found.facts, AllOf(HasSubstr("libcudnn_absent.so.8"), HasSubstr(library + ".9.7")));
  EXPECT_THAT(each(job.process()["in_flight"], "call"), testing::ElementsAre("cudnnCreate"));

  found = create(library, "need=" + part + " crash", {}, dies_of(SIGSEGV));
  EXPECT_EQ(found.cause, "library-crash");
  EXPECT_THAT(found.facts, AllOf(HasSubstr("inside cudnnCreate"), HasSubstr(library + ".9.7"),
                                 HasSubstr("the process tried to load was " + part)));
}

TEST_F(Libraries, ACrashAfterTheCallHasReturnedIsNotTheLibrarys) {
  const Finding found =
      diagnose("start open=libcudnn.so.9 create abort", searching(dnn()), dies_of(SIGABRT));
  EXPECT_EQ(found.cause, "framework-error");
}

TEST_F(Libraries, AKillInsideTheCallIsNoCrash) {
  Child child = job.start(steps("start open=libcudnn.so.9 script=wait create"),
                          {.env = searching(dnn()), .ending = dies_of(SIGKILL)});
  child.wait_for();
  child.signal(SIGKILL);
  child.finish();
  EXPECT_EQ(finding_of(job).cause, "killed");
  EXPECT_THAT(each(job.process()["in_flight"], "call"), testing::ElementsAre("cudnnCreate"));
}

TEST_F(Libraries, DriverMissingWithNoCallToFail) {
  if (is_installed("libcuda.so.1")) GTEST_SKIP() << "this machine has a driver";
  const Environment bare = {{"LD_LIBRARY_PATH", std::nullopt}};
  Finding found = diagnose("init", bare);
  EXPECT_EQ(found.cause, "driver-missing");
  EXPECT_THAT(found.advice, HasSubstr("--gpus all"));

  found = diagnose("?init", bare, exits(0));
  EXPECT_EQ(found.cause, "none");
  EXPECT_THAT(found.warnings, HasSubstr("fallen back to the CPU"));
  const Environment container = {{"LD_LIBRARY_PATH", std::nullopt},
                                 {"NVIDIA_VISIBLE_DEVICES", "all"}};
  EXPECT_THAT(diagnose("?init", container, exits(0)).warnings, HasSubstr("--gpus all"));
  EXPECT_EQ(diagnose("?open=/absent/libcuda.so init fail").cause, "framework-error");
}

TEST_F(Libraries, AFallBackIsPutDownOnlyToALibraryThatCouldCauseIt) {
  EXPECT_EQ(diagnose("?open=libnvrtc.so.77", {}, exits(0)).warnings, "");
  EXPECT_EQ(diagnose("?open=libcudnn.so.77", {{"JAX_PLATFORMS", "cpu"}}, exits(0)).warnings, "");
  const Environment hidden = {{"CUDASIM_FAIL", "call=cuInit,code=100"}};
  EXPECT_THAT(diagnose("?open=libcudnn.so.77 ?init", hidden, exits(0)).warnings,
              AllOf(HasSubstr("CUDA_ERROR_NO_DEVICE"), testing::Not(HasSubstr("libcudnn"))));
}

TEST_F(Libraries, DriverTooOldOnlyAcrossAMajorVersion) {
  const std::string list = "open=" + install("usr/libcudart.so.13.0.96") + " init fail";
  const Finding found = diagnose(list, {{"CUDASIM_DRIVER_VERSION", "12040"}});
  EXPECT_EQ(found.cause, "driver-too-old");
  EXPECT_THAT(found.facts,
              HasSubstr("needs a driver for CUDA 13 or later, and this one supports up to 12.4"));
  EXPECT_THAT(found.advice, HasSubstr("580 or later"));
  EXPECT_EQ(diagnose("open=" + install("usr/libcudart.so.12.9.79") + " init fail",
                     {{"CUDASIM_DRIVER_VERSION", "12040"}})
                .cause,
            "framework-error");
}

}  // namespace
}  // namespace e2e
