// Code that is compiled as the job runs: Triton's launchers, torch.compile, and extensions.
#include "tools/diagnosis/messages/known_message.h"

namespace gpushim::rules {
namespace {

bool lacks(const Match& match, std::string_view program) {
  const HostFact* found = match.host.find(fact::kProgram, program);
  return found != nullptr && found->text.empty();
}

// Returns whether their major versions differ.
bool cite_toolkit(const Match& match, Verdict& verdict) {
  const std::string nvcc = match.host.text(fact::kProgram, "nvcc");
  const std::string toolkit = match.host.text(fact::kToolkit);
  const std::string wanted = match.host.text(fact::kTorchCuda);
  if (!nvcc.empty())
    verdict.because("nvcc is {}{}.", nvcc, toolkit.empty() ? "" : ", from CUDA " + toolkit);
  if (lacks(match, "nvcc")) {
    const std::string home = match.facts.process.variable("CUDA_HOME");
    verdict.because("There is no nvcc {}.", home.empty() ? "on PATH or in /usr/local/cuda"
                                                         : "in CUDA_HOME, which is " + home);
  }
  if (!wanted.empty()) verdict.because("PyTorch was built for CUDA {}.", wanted);
  const std::optional<Version> one = parse_version(toolkit);
  const std::optional<Version> other = parse_version(wanted);
  return one && other && one->major != other->major;
}

bool check_compiler(const Match& match, Verdict& verdict) {
  if (lacks(match, "gcc") && lacks(match, "clang"))
    verdict.because("Neither gcc nor clang is on the job's PATH.");
  if (!match.host.text(fact::kContainer).empty())
    verdict.advise(
        "Install a compiler in the image that runs the job, not only in its build stage: `apt-get "
        "install build-essential`.");
  return true;
}

bool check_toolkit(const Match& match, Verdict& verdict) {
  cite_toolkit(match, verdict);
  const std::optional<Version> wanted = parse_version(match.host.text(fact::kTorchCuda));
  if (wanted) {
    verdict.advise(
        "Install the CUDA {} toolkit (a `-devel` image, `module load`, or conda's `cuda-toolkit`), "
        "and set CUDA_HOME to it. PyTorch's wheels do not include nvcc.",
        wanted->text());
  }
  return true;
}

bool check_architecture(const Match& match, Verdict& verdict) {
  cite_toolkit(match, verdict);
  const Gpu* gpu = match.gpu();
  const Architecture* known = gpu != nullptr ? find_architecture(gpu->capability) : nullptr;
  if (known != nullptr)
    verdict.because("The {} has compute capability {}, which needs CUDA {} or later.", gpu->name,
                    gpu->capability.text(), known->first_cuda.text());
  const std::string list = match.facts.process.variable("TORCH_CUDA_ARCH_LIST");
  if (!list.empty()) verdict.because("TORCH_CUDA_ARCH_LIST is {}.", list);
  return true;
}

bool check_extension(const Match& match, Verdict& verdict) {
  if (match.exception.says("error:"))
    verdict.because("The compiler said: {}", match.exception.line_saying("error:"));
  const bool needs_nvcc = match.exception.says("nvcc") ||
                          contains(match.exception.message, "/nvcc") ||
                          !match.exception.says("error:");
  if (cite_toolkit(match, verdict) && needs_nvcc) {
    verdict.confidence = kLikely;
    verdict.summary =
        "An extension failed to compile, because nvcc and PyTorch are for different major versions "
        "of CUDA.";
    verdict.advise("Install the CUDA {} toolkit, and set CUDA_HOME to it.",
                   match.host.text(fact::kTorchCuda));
  } else if (lacks(match, "g++") || (lacks(match, "nvcc") && needs_nvcc)) {
    verdict.confidence = kLikely;
    verdict.summary = fmt::format("An extension failed to compile, because {} was not found.",
                                  lacks(match, "g++") ? "g++" : "nvcc");
    verdict.advise(
        "Install g++ and the CUDA toolkit that matches `torch.version.cuda` (a `-devel` image has "
        "both), and set CUDA_HOME.");
  } else {
    verdict.advise("{}", match.row.fix);
  }
  if (!match.package("deepspeed").empty())
    verdict.advise(
        "Or prebuild DeepSpeed's ops when you install it, for example with DS_BUILD_FUSED_ADAM=1. "
        "`ds_report` lists them.");
  return true;
}

// It wraps whatever was raised while it ran, such as running out of memory.
bool check_compile(const Match& match, Verdict& verdict) {
  if (match.facts.exceptions.relevance() == Relevance::kStated) return false;
  cite_packages(match.facts, {"torch", "triton"}, verdict);
  return true;
}

}  // namespace

KnownMessages build_messages() {
  return {
      {Cause("build-failed"),
       "no-compiler",
       {"Failed to find C compiler", "No working C++ compiler found", "Compiler: cl is not found",
        "returned non-zero ... ['which', 'c++']"},
       "No C or C++ compiler was found. Triton, torch.compile and extensions need one at run time.",
       "Install gcc and g++, or set `CC` and `CXX` to them. On Windows, run from a Visual Studio "
       "developer prompt.",
       kCertain,
       check_compiler},
      {Cause("build-failed"),
       "no-python-headers",
       {"Python.h: No such file"},
       "Compiling code at run time failed, because Python's header files are not installed.",
       "Install the headers for this Python version: `apt-get install python3-dev`."},
      {Cause("build-failed"),
       "no-driver-link",
       {"cannot find -lcuda", "libcuda.so cannot found"},
       "A compilation (usually Triton's) failed, because the linker cannot find `libcuda.so`.",
       "Run `ldconfig`, or set `TRITON_LIBCUDA_PATH` to a folder with a symlink `libcuda.so` to "
       "the driver's `libcuda.so.1`."},
      {Cause("build-failed"),
       "launcher",
       {"returned non-zero exit status ... -lcuda*"},
       "Triton could not compile its C helper code. Usually Python's headers are not installed, or "
       "the linker cannot find `libcuda.so`.",
       "Read the compiler's error above the traceback. For `Python.h`, install `python3-dev`. For "
       "`-lcuda`, symlink `libcuda.so` to `libcuda.so.1`, and set `TRITON_LIBCUDA_PATH` to its "
       "folder.",
       kLikely},
      {Cause("build-failed"),
       "no-ninja",
       {"Ninja is required to load C++ extensions", "No such file or directory: 'ninja'"},
       "Building an extension needs `ninja`, which is not on the job's PATH.",
       "Run `pip install ninja`, and activate the environment, so that its `bin` is on `PATH`."},
      {Cause("build-failed"),
       "no-toolkit",
       {"CUDA_HOME environment variable is not set", "CUDA_HOME does not exist",
        "No such file or directory ... *bin/nvcc'", "*nvcc: not found", "Could not find nvcc",
        "cuda_runtime.h: No such file", "cuda_runtime_api.h: No such file"},
       "The job compiles CUDA code at run time, but the CUDA toolkit (nvcc and its headers) was "
       "not found.",
       "Install the CUDA toolkit that matches your framework, and set `CUDA_HOME` to it.",
       kCertain,
       check_toolkit},
      {Cause("build-failed"),
       "toolkit-version",
       {"detected CUDA version ... mismatches the version that was used to compile",
        "Installed CUDA version ... does not match the version torch was compiled with"},
       "The CUDA toolkit (nvcc) and PyTorch are for different CUDA versions.",
       "Set `CUDA_HOME` to a toolkit that matches `torch.version.cuda`, or install PyTorch built "
       "for this toolkit.",
       kCertain,
       check_toolkit},
      {Cause("build-failed"),
       "architecture",
       {"Unsupported gpu architecture", "Unknown CUDA arch", "is not defined for option 'gpu-name'",
        "invalid value for --gpu-architecture"},
       "The CUDA compiler does not support the GPU architecture it was asked to build for.",
       "For a new GPU, upgrade the CUDA toolkit and framework. Otherwise remove the unsupported "
       "architecture from `TORCH_CUDA_ARCH_LIST`.",
       kCertain,
       check_architecture},
      {Cause("build-failed"),
       "host-compiler",
       {"unsupported GNU version", "unsupported Microsoft Visual Studio version",
        "too old version of GCC"},
       "The C++ compiler is too new or too old for this CUDA or PyTorch.",
       "Install a compiler version that the error message allows, and set `CC`, `CXX` and "
       "`CUDAHOSTCXX` to it."},
      {Cause("build-failed"),
       "xla-toolkit",
       {"libdevice not found", "Can't find libdevice directory",
        "Couldn't find a suitable version of ptxas", "Couldn't invoke ptxas"},
       "XLA could not find the CUDA toolkit's `ptxas` or `libdevice`, needed to compile kernels.",
       "Install `tensorflow[and-cuda]` or `jax[cuda12]`, or set "
       "`XLA_FLAGS=--xla_gpu_cuda_data_dir=` to a toolkit's folder."},
      {Cause("build-failed"),
       "shared-cache",
       {"Stale file handle ... *triton*", "No such file or directory ... */.triton/*",
        "No such file or directory ... */torchinductor_*"},
       "A file is missing from the Triton or torch.compile cache. Usually processes share it over "
       "a network file system, or something deleted it.",
       "Point `TRITON_CACHE_DIR` and `TORCHINDUCTOR_CACHE_DIR` at a local disk, with a folder for "
       "each job.",
       kLikely},
      {Cause("build-failed"),
       "extension",
       {"Error building extension", "Error compiling objects for extension", "Ninja build failed"},
       "A C++ or CUDA extension failed to compile.",
       "Fix the compiler's first error in the log. Then delete the extension's folder in "
       "`~/.cache/torch_extensions` to rebuild it.",
       kLikely,
       check_extension},
      {Cause("build-failed"),
       "stale-build",
       {"*/torch_extensions/* ... cannot open shared object file"},
       "An extension's `.so` file is missing, because its build failed earlier or in another rank.",
       "Delete `~/.cache/torch_extensions`, and run one process to see the compiler's error.",
       kLikely},
      {Cause("build-failed"),
       "no-triton",
       {"Cannot find a working triton installation", "TritonMissing"},
       "torch.compile needs Triton on a GPU, and it is missing or too old.",
       "Install the `triton` version that this PyTorch requires, or on Windows `triton-windows`. "
       "Or run without `torch.compile`.",
       kCertain,
       check_compile},
      {Cause("build-failed"),
       "torch-compile",
       {"BackendCompilerFailed", "InductorError", "InternalTorchDynamoError"},
       "torch.compile failed while compiling the model.",
       "Set `TORCHDYNAMO_DISABLE=1` to run without compiling. To fix it, install the Triton "
       "version that this PyTorch requires, and clear `/tmp/torchinductor_*` and `~/.triton`.",
       kLikely,
       check_compile},
  };
}

}  // namespace gpushim::rules
