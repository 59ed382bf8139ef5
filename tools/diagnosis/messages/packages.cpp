// Packages that are missing, built for the CPU, or built for each other's other releases.
#include "tools/facts/packages.h"
#include "tools/diagnosis/messages/known_message.h"

namespace gpushim::rules {
namespace {

// "vllm" from ".../site-packages/vllm/_C.abi3.so:
// ...".
std::string package_in_path(const PythonException& exception) {
  const std::string rest = exception.word_after("-packages/");
  // One that was built in place is known only by its file.
  const std::string_view file =
      std::string_view(exception.message).substr(0, exception.message.find(": undefined symbol"));
  const std::string name =
      !rest.empty() || contains(file, " ") ? rest : std::string(base_name(file));
  return name.starts_with("flash_attn") ? "flash_attn" : name.substr(0, name.find_first_of("/."));
}

void blame_extension(const Match& match, const std::string& module, Verdict& verdict) {
  const std::string torch = match.package("torch");
  std::string name = module;
  for (const HostFact& each : match.host.all(fact::kNeedsTorch)) {
    if (module.starts_with(each.subject)) name = each.subject;
  }
  const std::string needed = match.host.text(fact::kNeedsTorch, name);
  const std::string shown = name == "flash_attn" ? "flash-attn" : name;
  const std::string version = match.package(name);
  const bool is_pinned =
      !needed.empty() && !torch.empty() && !is_same_package_release(needed, torch);
  verdict.summary =
      fmt::format("{}{} was compiled against {}, but {} is installed.",
                  name.empty() ? "An extension" : shown, version.empty() ? "" : " " + version,
                  is_pinned ? "PyTorch " + needed : "another build of PyTorch",
                  torch.empty() ? "a different one" : torch);
  if (is_pinned) {
    verdict.confidence = kCertain;
    verdict.suggest(
        fmt::format("Install a build of {} for PyTorch {}, or install the PyTorch that it needs:",
                    shown, torch),
        pip_command(match.facts, {"install", "torch==" + needed}));
  } else if (name == "flash_attn") {
    verdict.suggest(
        "Install the flash-attn wheel for exactly this PyTorch, CUDA and C++ ABI, or compile it "
        "here:",
        "FLASH_ATTENTION_FORCE_BUILD=TRUE " +
            pip_command(match.facts, {"install", "--force-reinstall", "--no-deps",
                                      "--no-build-isolation", "--no-cache-dir", shown}));
  }
}

bool check_extension(const Match& match, Verdict& verdict) {
  const std::string module = package_in_path(match.exception);
  if (module == "torch") {
    verdict.confidence = kLikely;
    verdict.summary = "PyTorch's libraries were loaded from two different installations.";
    verdict.advise("Take any other libtorch off LD_LIBRARY_PATH, and reinstall torch.");
    return true;
  }
  blame_extension(match, module, verdict);
  return true;
}

bool check_torchvision(const Match& match, Verdict& verdict) {
  blame_extension(match, match.exception.says("torchaudio") ? "torchaudio" : "torchvision",
                  verdict);
  return true;
}

bool check_versions(const Match& match, Verdict& verdict) {
  cite_packages(match.facts,
                {"torch", "transformers", "huggingface_hub", "accelerate", "peft", "trl",
                 "diffusers", "vllm", "jax", "jaxlib", "tensorflow", "keras", "numpy"},
                verdict);
  verdict.advise("{}", match.row.fix);
  verdict.suggest("List the packages whose versions conflict:",
                  pip_command(match.facts, {"check"}));
  return true;
}

// Between the user's own modules it is only a slip.
bool check_inside_package(const Match& match, Verdict& verdict) {
  const std::vector<Frame> frames = match.exception.stack.python_frames();
  const auto own =
      std::ranges::find_if(frames, [](auto& it) { return !it.file.starts_with("<frozen"); });
  const bool is_between_packages = own != frames.end() && contains(own->file, "-packages");
  if (match.exception.says("partially initialized") ||
      (!is_between_packages && !contains(match.exception.message, "-packages"))) {
    return false;
  }
  return check_versions(match, verdict);
}

bool check_numpy(const Match& match, Verdict& verdict) {
  const std::string numpy = match.package("numpy");
  cite_packages(match.facts, {"numpy", "torch"}, verdict);
  if (!numpy.empty() && !numpy.starts_with("1.")) {
    verdict.suggest(
        "Upgrade the package that failed to a build for NumPy 2, or go back to NumPy 1:",
        pip_command(match.facts, {"install", "numpy<2"}));
  }
  return true;
}

bool check_transformers(const Match& match, Verdict& verdict) {
  cite_packages(match.facts, {"transformers", "vllm"}, verdict);
  return true;
}

bool check_xformers(const Match& match, Verdict& verdict) {
  cite_packages(match.facts, {"xformers", "torch"}, verdict);
  return true;
}

bool check_jax_plugin(const Match& match, Verdict& verdict) {
  cite_packages(match.facts, {"jax", "jaxlib", "jax_cuda12_plugin", "jax_cuda13_plugin"}, verdict);
  return true;
}

// A build that has tried the driver is no build for the CPU.
bool has_tried_driver(const Case& facts) {
  return facts.evidence.driver() != nullptr || facts.evidence.missing_driver() != nullptr;
}

bool check_cpu_torch(const Match& match, Verdict& verdict) {
  cite_packages(match.facts, {"torch"}, verdict);
  return true;
}

bool check_cpu_jax(const Match& match, Verdict& verdict) {
  const bool has_plugin =
      !match.package("jax_cuda12_plugin").empty() || !match.package("jax_cuda13_plugin").empty();
  if (has_plugin || (has_tried_driver(match.facts) && match.package("jax").empty())) return false;
  cite_packages(match.facts, {"jax", "jaxlib"}, verdict);
  if (!match.package("jax").empty() && !contains(match.package("jaxlib"), "cuda"))
    verdict.confidence = kCertain;
  verdict.suggest("Install JAX's CUDA plugin (Linux and WSL only):",
                  pip_command(match.facts, {"install", "-U", "jax[cuda12]"}));
  return true;
}

bool check_onnxruntime(const Match& match, Verdict& verdict) {
  const bool has_gpu_build = !match.package("onnxruntime_gpu").empty();
  if (has_gpu_build && match.package("onnxruntime").empty()) return false;
  cite_packages(match.facts, {"onnxruntime", "onnxruntime_gpu"}, verdict);
  return true;
}

bool check_bitsandbytes(const Match& match, Verdict& verdict) {
  cite_packages(match.facts, {"bitsandbytes"}, verdict);
  const std::string cuda = match.host.text(fact::kTorchCuda);
  if (!cuda.empty())
    verdict.because("bitsandbytes needs a binary for PyTorch's CUDA version, which is {}.", cuda);
  return true;
}

bool check_system_library(const Match& match, Verdict& verdict) {
  constexpr std::pair<std::string_view, const char*> kDebianPackages[] = {
      {"libnuma.", "libnuma1"},
      {"libGL.", "libgl1"},
      {"libEGL.", "libegl1"},
      {"libglib-", "libglib2.0-0"},
      {"libgthread-", "libglib2.0-0"},
      {"libgomp.", "libgomp1"},
      {"libibverbs.", "libibverbs1"},
      {"libaio.", "libaio-dev"},
      {"libsndfile.", "libsndfile1"},
      {"libmpi.", "libopenmpi-dev"},
      {"libSM.", "libsm6"},
      {"libXext.", "libxext6"},
      {"libXrender.", "libxrender1"},
      {"libxcb.", "libxcb1"},
      {"libavutil.", "ffmpeg"},
      {"libopenblas.", "libopenblas0"}};
  const std::string& message = match.exception.message;
  const size_t end = message.find(": cannot open shared");
  if (end == message.npos || end == 0) return false;
  const size_t start = message.find_last_of(" \n'\"(", end - 1) + 1;
  const std::string file(base_name(message.substr(start, end - start)));
  // The loader's own record says more of NVIDIA's.
  if (common::library_family(file) != nullptr && !match.facts.evidence.loads.empty()) return false;
  verdict.summary = fmt::format("{} is not installed, or is not on the library path.", file);
  if (file.starts_with("libtorch") || file.starts_with("libc10")) {
    cite_packages(match.facts, {"torch"}, verdict);
    verdict.advise(
        "Import torch before the extension: this library is part of PyTorch. If you already do, "
        "rebuild the extension for this PyTorch, and check that PyTorch is not a CPU-only build.");
  }
  for (const auto& [prefix, package] : kDebianPackages) {
    if (!file.starts_with(prefix)) continue;
    verdict.suggest("Install it with the system's package manager, not pip. On Debian or Ubuntu:",
                    fmt::format("apt-get install {}", package));
  }
  return true;
}

bool check_module(const Match& match, Verdict& verdict) {
  constexpr std::pair<std::string_view, const char*> kDistributions[] = {
      {"cv2", "opencv-python"},   {"PIL", "pillow"},           {"sklearn", "scikit-learn"},
      {"yaml", "pyyaml"},         {"skimage", "scikit-image"}, {"pkg_resources", "setuptools"},
      {"distutils", "setuptools"}};
  constexpr std::string_view kSameNames[] = {
      "accelerate", "bitsandbytes", "datasets",     "deepspeed", "diffusers",     "einops",
      "numpy",      "peft",         "safetensors",  "scipy",     "sentencepiece", "setuptools",
      "torch",      "torchvision",  "transformers", "triton",    "vllm",          "xformers"};
  constexpr std::string_view kApexExtensions[] = {"amp_C", "apex_C", "fused_layer_norm_cuda",
                                                  "fused_weight_gradient_mlp_cuda"};
  const std::string module = match.exception.word_after("No module named");
  const std::string top = module.substr(0, module.find('.'));
  if (module.empty()) return false;
  if (std::ranges::count(kApexExtensions, module) != 0) {
    verdict.confidence = kLikely;
    verdict.summary = fmt::format(
        "{} is missing: it is one of the compiled extensions of NVIDIA's apex, which a plain "
        "install leaves out.",
        module);
    verdict.suggest(
        "Build apex with its extensions. In its source folder, with the CUDA toolkit that matches "
        "PyTorch:",
        "APEX_CPP_EXT=1 APEX_CUDA_EXT=1 " +
            pip_command(match.facts, {"install", "--no-build-isolation", "."}));
    verdict.advise("An older apex takes `--cpp_ext --cuda_ext` in place of those variables.");
    return true;
  }
  if (module != top || module.ends_with("_cuda") || module.starts_with('_')) {
    const bool is_compiled =
        contains(module, "._") || module.starts_with('_') || module.ends_with("_cuda");
    verdict.confidence = kLikely;
    verdict.summary =
        is_compiled
            ? fmt::format(
                  "{} is a compiled module that was not built, or was built for another Python.",
                  module)
            : fmt::format(
                  "The imported {} has no module {}: it is a different version than the code "
                  "expects.",
                  top, module);
    cite_packages(match.facts, {top}, verdict);
    verdict.advise("{}", is_compiled
                             ? "Reinstall the package with the CUDA toolkit installed, and do not "
                               "run from its source folder, which hides the installed copy."
                             : "Install the version that the code was written for, and check that "
                               "no file or folder of yours has the same name.");
    return true;
  }
  verdict.summary = fmt::format("The Python that ran the job has no module named {}.", module);
  // A module's name need not be its package's, and may be somebody else's.
  const auto* known = std::ranges::find(kDistributions, module, [](auto& it) { return it.first; });
  if (known != std::end(kDistributions) || std::ranges::count(kSameNames, module) != 0) {
    const std::string package = known != std::end(kDistributions) ? known->second : module;
    verdict.suggest("Install it for that Python:", pip_command(match.facts, {"install", package}));
    verdict.advise("If you have installed it already, activate that environment for the job.");
  } else {
    verdict.advise(
        "Activate the environment that has {}, or install the package that provides it with `{}`. "
        "If it is your own code, add its folder to PYTHONPATH.",
        module, pip_command(match.facts, {"install", "PACKAGE"}));
  }
  return true;
}

// The program finds no GPU, and says so in words of its own.
const Rule kRule([](const Case& facts) -> Proposal {
  if (!facts.symptom.gave_up() || !is_torch_for_cpu(host_of(facts)) || has_tried_driver(facts) ||
      facts.exceptions.relevance() < Relevance::kNamed || by_known_message(facts)) {
    return {};
  }
  const KnownMessage& row = known_message(Cause("cpu-only-build"), "pytorch");
  Verdict verdict(row.cause, kLikely, "{}", row.meaning);
  verdict.kind = row.kind;
  verdict.because("Python said: {}", facts.exceptions.most_telling().headline());
  cite_packages(facts, {"torch"}, verdict);
  verdict.advise("{}", row.fix);
  return verdict;
});

}  // namespace

KnownMessages package_messages() {
  return {
      {Cause("cpu-only-build"),
       "pytorch",
       {"Torch not compiled with CUDA enabled", "PyTorch is not linked with support for cuda",
        "module 'torch._C' has no attribute '_cuda_*"},
       "The installed PyTorch is a CPU-only build, and cannot use a GPU.",
       "Uninstall torch, torchvision and torchaudio, then install their CUDA builds with the "
       "command from pytorch.org. `nvidia-smi` shows the newest CUDA supported.",
       kCertain,
       check_cpu_torch},
      {Cause("cpu-only-build"),
       "jax",
       {"Unknown backend gpu", "Unknown backend: 'gpu'", "Unknown backend cuda",
        "Backend 'cuda' is not in the list of known backends"},
       "JAX is installed without its CUDA plugin, so it cannot use a GPU.",
       "Install `jax[cuda12]` or `jax[cuda13]`.",
       kLikely,
       check_cpu_jax},
      {Cause("cpu-only-build"),
       "onnxruntime",
       {"CUDAExecutionProvider ... not in available provider*",
        "CUDAExecutionProvider ... is not available"},
       "ONNX Runtime cannot use CUDA: the `onnxruntime` package is CPU-only, and overrides "
       "`onnxruntime-gpu`.",
       "Uninstall `onnxruntime` and `onnxruntime-gpu`, then install only `onnxruntime-gpu`.",
       kLikely,
       check_onnxruntime},
      {Cause("cpu-only-build"),
       "extension",
       {"Not compiled with GPU support", "not compiled with CUDA support",
        "Could not run 'torchvision::* ... from the 'CUDA' backend",
        "implementation for device cuda* ... not found",
        "module 'faiss' has no attribute 'StandardGpuResources'",
        "Cannot use GPU because ... CPU version"},
       "A package was built without CUDA: pip picked its CPU wheel, or its build found no CUDA "
       "toolkit or GPU.",
       "Install the package's CUDA build. To compile it, set `CUDA_HOME`, `FORCE_CUDA=1` and "
       "`TORCH_CUDA_ARCH_LIST`, and delete its old `build` folder.",
       kLikely},
      {Cause("package-mismatch"),
       "torch-extension",
       {"undefined symbol: _ZN2at*", "undefined symbol: _ZNK2at*", "undefined symbol: _ZN3c10*",
        "undefined symbol: _ZNK3c10*", "undefined symbol: _ZN5torch*",
        "undefined symbol: _ZNK5torch*", "undefined symbol: _ZN6caffe2*",
        "undefined symbol: _ZTIN3c10*", "undefined symbol: _ZTVN5torch*",
        "undefined symbol: THPVariable*"},
       "An extension was compiled against a different PyTorch than the installed one.",
       "Install the extension's build for exactly this PyTorch and CUDA. Or delete its `build` "
       "folder and `.so` files, and compile it again with `pip install --no-build-isolation "
       "--no-cache-dir`.",
       kCertain,
       check_extension},
      {Cause("package-mismatch"),
       "torchvision",
       {"operator torchvision::nms does not exist", "Couldn't load custom C++ ops",
        "PyTorch and torchvision were compiled with different CUDA",
        "PyTorch and TorchAudio were compiled with different CUDA"},
       "torchvision or torchaudio was built for a different PyTorch than the installed one.",
       "Reinstall torch, torchvision and torchaudio in one command, from one index.",
       kLikely,
       check_torchvision},
      {Cause("package-mismatch"),
       "xformers",
       {"wasn't build with CUDA support"},
       "xformers could not load its CUDA kernels, usually because it was built for a different "
       "PyTorch or CUDA.",
       "Install torch and xformers in one command, from one index. `python -m xformers.info` shows "
       "what it was built for.",
       kLikely,
       check_xformers},
      {Cause("package-mismatch"),
       "numpy",
       {"compiled using NumPy 1.x cannot be run", "numpy.dtype size changed",
        "numpy.core.multiarray failed to import", "_ARRAY_API not found",
        "RuntimeError: Numpy is not available"},
       "A package was compiled against a different major version of NumPy than the installed one.",
       "Upgrade the package that failed, or install the NumPy version it was built for.",
       kLikely,
       check_numpy},
      {Cause("package-mismatch"),
       "cpp-library",
       {"GLIBCXX_* ... not found", "CXXABI_* ... not found"},
       "A package needs a newer `libstdc++` than the one that was loaded, which is often conda's "
       "or an old system's.",
       "Install a newer `libstdc++` (`conda install -c conda-forge libstdcxx-ng`), and put its "
       "folder first on `LD_LIBRARY_PATH`."},
      {Cause("package-mismatch"),
       "c-library",
       {"GLIBC_2* ... not found"},
       "A package needs a newer glibc than this Linux has.",
       "Install an older version of the package, compile it here, or use a container with a newer "
       "Linux. Do not replace the system's glibc."},
      {Cause("package-mismatch"),
       "mkl",
       {"undefined symbol: iJIT_NotifyEvent"},
       "conda's PyTorch needs a symbol that MKL 2024.1 and later lack.",
       "Run `conda install mkl=2024.0`, or install PyTorch with pip."},
      {Cause("package-mismatch"),
       "jax-plugin",
       {"jaxlib is version ... but this version of jax requires",
        "jaxlib version ... is newer than and incompatible", "PJRT ... version ... mismatch*",
        "PJRT_* ... Unexpected ... size"},
       "jax, jaxlib and the CUDA plugin have mismatched versions.",
       "Upgrade them together: `pip install -U \"jax[cuda12]\"`.",
       kLikely,
       check_jax_plugin},
      {Cause("package-mismatch"),
       "bitsandbytes",
       {"CUDA Setup failed despite GPU being available", "bitsandbytes* ... CUDA binary not found",
        "*libbitsandbytes_cpu.so: undefined symbol"},
       "This bitsandbytes has no binary for this CUDA version.",
       "Upgrade it, with `pip install -U bitsandbytes`. `python -m bitsandbytes` shows what it "
       "looks for.",
       kLikely,
       check_bitsandbytes},
      {Cause("package-mismatch"),
       "new-model",
       {"Transformers does not recognize this architecture",
        "Model architectures ... are not supported for now",
        "did not match any variant of untagged enum", "rope_scaling ... must be a dictionary with"},
       "The model is newer than the library that is loading it.",
       "Upgrade transformers and tokenizers, and the serving engine if there is one, to the "
       "version that the model card requires.",
       kLikely,
       check_transformers},
      {Cause("package-mismatch"),
       "protobuf",
       {"Descriptors cannot ... be created directly"},
       "A package's generated code is older than the protobuf that is installed.",
       "Upgrade the package that failed, or install `protobuf<3.21`."},
      {Cause("package-mismatch"),
       "windows-extension",
       {"DLL load failed while importing", "[WinError 126] ... Error loading"},
       "Windows could not load a package's DLL: it was built for another PyTorch, CUDA or Python, "
       "or the Visual C++ runtime is missing.",
       "Install that package's build for exactly this PyTorch and CUDA, and Microsoft's current "
       "Visual C++ Redistributable.",
       kLikely},
      {Cause("library-missing"),
       "system-library",
       {"cannot open shared object file"},
       "A shared library that a package needs is not installed, or is not on the library path.",
       "Install the package that provides the library. If it is already installed, add its folder "
       "to `LD_LIBRARY_PATH`.",
       kCertain,
       check_system_library},
      {Cause("package-mismatch"),
       "changed-interface",
       {"ImportError: cannot import name", "AttributeError: module ... has no attribute"},
       "The code uses a name that the installed version of a package does not have.",
       "Install the versions in your project's requirements, or upgrade the packages in the "
       "traceback together.",
       kLikely,
       check_inside_package},
      {Cause("package-missing"),
       "module",
       {"No module named"},
       "The Python that ran the job does not have that module.",
       "Install it with that Python's own pip, or start the job in the environment that has it.",
       kCertain,
       check_module},
  };
}

}  // namespace gpushim::rules
