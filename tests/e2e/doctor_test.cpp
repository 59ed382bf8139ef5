#include "tests/e2e/harness/job.h"

namespace e2e {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// A Python whose packages and libraries are files that a test makes.
class Doctor : public testing::Test {
 protected:
  void SetUp() override {
    job.write("python",
              "#!/bin/sh\nprintf '\\0%s' \"$0\" 3.12.1 \"$HOME\" \"$HOME/site-packages\"");
    fs::permissions(job.folder() / "python", fs::perms::owner_all);
    // The machine's own runtime then does not count.
    install("nvidia_cuda_runtime_cu12-12.8.90", "cuda_runtime/lib/libcudart.so.12");
  }

  void install(const std::string& wheel, const std::string& file) {
    job.write("site-packages/nvidia/" + file, "");
    job.write("site-packages/" + wheel + ".dist-info/RECORD", "nvidia/" + file + ",sha256=x,0\n");
  }

  void add_library(const std::string& name, const std::string& rest_of_version) {
    fs::create_symlink(job.write("lib/" + name + rest_of_version, ""), job.folder() / "lib" / name);
    env["LD_LIBRARY_PATH"] = built("sim").string() + ":" + (job.folder() / "lib").string();
  }

  void use_broken_driver(const char* how) {
    fs::copy(built("tests/clients") / "libhost_driver.so", job.folder() / "libcuda.so.1");
    env = {{"LD_LIBRARY_PATH", job.folder()}, {"BROKEN_DRIVER", how}};
  }

  // On one line, so that a test need not know where it wraps.
  std::string examine(int status, Command flags = {}) {
    flags.insert(flags.begin(), {"doctor", "--python", "./python"});
    std::string text;
    for (const char letter : job.gpushim(flags, {.env = env, .ending = exits(status)}).out) {
      const bool is_blank = letter == ' ' || letter == '\n';
      if (!is_blank || !text.ends_with(' ')) text += is_blank ? ' ' : letter;
    }
    return text;
  }

  Job job;
  Environment env;
};

TEST_F(Doctor, DescribesAHealthyMachineAndChangesNothing) {
  fs::create_directory(job.folder() / "tmp");
  env = {{"CUDASIM_DEVICES", "2"}, {"TMPDIR", job.folder() / "tmp"}};
  const auto files = [&] {
    return std::distance(fs::recursive_directory_iterator(job.folder()), {});
  };
  const auto before = files();
  const std::string text = examine(0);
  EXPECT_THAT(text, HasSubstr("No problem"));
  EXPECT_THAT(text, HasSubstr(fs::canonical(built("sim/libcuda.so.1")).string()));
  EXPECT_THAT(text, ContainsRegex("GPUs 0 .* capability 8.0 .* 1 .* capability 8.0"));
  EXPECT_THAT(text, HasSubstr("CUDA runtime 12.8.90 Python"));
  EXPECT_EQ(files(), before);
  EXPECT_FALSE(fs::exists(job.trace_folder()));
}

TEST_F(Doctor, GivesTheCauseThatAJobWouldGet) {
  env = {{"CUDASIM_DEVICES", "0"}};
  EXPECT_THAT(examine(1), HasSubstr("[no-device]"));
  env = {{"CUDASIM_FAIL", "call=cuInit,code=34"}};
  EXPECT_THAT(examine(1), HasSubstr("[stub-driver]"));
  job.write("libcuda.so.1", "");
  env = {{"LD_LIBRARY_PATH", job.folder()}};
  EXPECT_THAT(examine(1), HasSubstr("file too short"));
}

// The driver is tried in a copy of gpushim, which must not pass for a job of the user's.
TEST_F(Doctor, GivesANextStepAndSaysNothingOfItsOwnCode) {
  const auto is_about_the_machine = testing::AllOf(
      HasSubstr(" Next "),
      Not(ContainsRegex("\\.cpp|start_driver|gpushim\\+0x|that line|program exited|gpushim run")));
  for (const int code : {1, 2, 3, 34, 46, 100, 304, 802, 803, 999}) {
    env = {{"CUDASIM_FAIL", "call=cuInit,code=" + std::to_string(code)}};
    EXPECT_THAT(examine(1), is_about_the_machine) << code;
  }
  job.write("libcuda.so.1", "");
  env = {{"LD_LIBRARY_PATH", job.folder()}};
  EXPECT_THAT(examine(1), is_about_the_machine);
}

TEST_F(Doctor, OffersToRunItselfAgainWithTheEnvironmentPutRight) {
  env = {{"CUDASIM_DEVICES", "0"}, {"CUDA_VISIBLE_DEVICES", "-1"}};
  EXPECT_THAT(examine(1), HasSubstr("env -u CUDA_VISIBLE_DEVICES gpushim doctor"));
}

TEST_F(Doctor, OutlivesADriverThatCrashes) {
  use_broken_driver("crashes");
  EXPECT_THAT(examine(1), ContainsRegex("crashed with SIGSEGV.*CUDA runtime"));
}

TEST_F(Doctor, OutlivesADriverThatHangs) {
  use_broken_driver("hangs");
  EXPECT_THAT(examine(1, {"--timeout", "2"}), ContainsRegex("within 2 s.*CUDA runtime"));
}

TEST_F(Doctor, FindsAnotherVersionOnTheLibraryPath) {
  install("nvidia_cudnn_cu12-9.10.2.21", "cudnn/lib/libcudnn.so.9");
  add_library("libcudnn.so.8", ".9.7");
  add_library("libcudart.so.12", ".8.90");
  examine(0);
  add_library("libcudnn.so.9", ".1.0");
  EXPECT_THAT(examine(1),
              ContainsRegex("cuDNN 9.1.0 in .* environment.s 9.10.2.21.*library-mixed"));
}

TEST_F(Doctor, FindsPartsThatDisagreeAndLinksToNothing) {
  add_library("libcudnn.so.9", ".1.0");
  add_library("libcudnn_ops.so.9", ".8.0");
  fs::create_symlink("gone", job.folder() / "lib/libcudnn_cnn.so.9");
  const std::string text = examine(1);
  EXPECT_THAT(text, HasSubstr("different versions: 9.1.0 and 9.8.0"));
  EXPECT_THAT(text, HasSubstr("libcudnn_cnn.so.9 is a broken symlink"));
}

TEST_F(Doctor, FindsWheelsThatShareFiles) {
  install("nvidia_cudnn_cu12-9.10.2.21", "cudnn/lib/libcudnn.so.9");
  install("nvidia_cudnn_cu13-9.13.0.50", "cudnn/lib/libcudnn.so.9");
  EXPECT_THAT(examine(1), HasSubstr("pip uninstall nvidia-cudnn-cu12 nvidia-cudnn-cu13"));
}

TEST_F(Doctor, SetsTheRuntimeAgainstTheDriverAndTheGpu) {
  env = {{"CUDASIM_DRIVER_VERSION", "12000"}};
  examine(0);
  env = {{"CUDASIM_DRIVER_VERSION", "11080"}};
  EXPECT_THAT(examine(1), ContainsRegex("driver-too-old.*driver 525 or newer"));
  env = {{"CUDASIM_CAPABILITY", "120"}};
  install("nvidia_cudnn_cu12-9.1.0.70", "cudnn/lib/libcudnn.so.9");
  EXPECT_THAT(examine(1), ContainsRegex("library-too-old.*cuDNN 9.7 or newer"));
}

TEST_F(Doctor, FindsACacheThatCannotBeMade) {
  job.write(".nv", "");
  EXPECT_THAT(examine(1), ContainsRegex(".nv cannot be written .Not a directory.. .jit-cache"));
}

TEST_F(Doctor, RefusesWhatIsNoPython) {
  for (const char* python : {"./absent", "true"}) {
    EXPECT_THAT(job.gpushim({"doctor", "--python", python}, {.ending = exits(2)}).err,
                HasSubstr(std::string("cannot use --python ") + python));
  }
}

TEST_F(Doctor, FindsPackagesThatAreAtOddsWithPyTorchOrTheGpu) {
  job.write("site-packages/torch-2.5.1.dist-info/METADATA", "");
  job.write("site-packages/torch/version.py", "debug = False\ncuda = '12.4'\n");
  const std::string metadata = "site-packages/torchvision-0.19.0.dist-info/METADATA";
  job.write(metadata, "Name: torchvision\nRequires-Dist: torch==2.5.1\n");
  EXPECT_THAT(examine(0), HasSubstr("Open files"));
  job.write(metadata, "Name: torchvision\nRequires-Dist: torch==2.4.0\n");
  job.write("site-packages/torch/version.py", "debug = False\ncuda = None\n");
  const std::string text = examine(1);
  EXPECT_THAT(text, HasSubstr("against PyTorch 2.4.0, but 2.5.1 is installed. [package-mismatch]"));
  EXPECT_THAT(text, HasSubstr("[cpu-only-build]"));
}

}  // namespace
}  // namespace e2e
