// What would stop a job that is started from here: the host's limits, and packages at odds.
#include <memory>

#include "shim/common/survey/survey.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/doctor/checkup.h"
#include "tools/facts/packages.h"

namespace gpushim::doctor {
namespace {

namespace fact = format::fact;

// The facts that the shim would note at a failure.
template <typename Look>
HostFacts survey(Look look) {
  HostFacts facts;
  const auto scratch = std::make_unique<common::Survey::Scratch>();
  const auto keep = [](void* closure, const common::Fact& each) {
    static_cast<HostFacts*>(closure)->push_back(
        {each.name, std::string(each.subject), std::string(each.text), each.number});
  };
  look(common::Survey{*scratch, keep, &facts});
  return facts;
}

void check_packages(const HostFacts& host, Checkup& checkup) {
  const std::string torch = host.text(fact::kPackage, "torch");
  for (const HostFact& needed : host.all(fact::kNeedsTorch)) {
    if (needed.text.empty() || torch.empty() || is_same_package_release(needed.text, torch))
      continue;
    const std::string name = replaced(needed.subject, '_', "-");
    checkup.complain(
        Cause("package-mismatch"),
        fmt::format("{} {} was compiled against PyTorch {}, but {} is installed.", name,
                    host.text(fact::kPackage, needed.subject), needed.text, torch),
        {fmt::format(
            "Install a build of {} for this PyTorch, or install the PyTorch that it needs.",
            name)});
  }
  if (checkup.capabilities.empty()) return;
  if (is_torch_for_cpu(host)) {
    checkup.complain(
        Cause("cpu-only-build"),
        fmt::format("PyTorch {} was built for the CPU only, and cannot use the GPU.", torch),
        {"Uninstall torch, then install its CUDA build with the command from pytorch.org."});
  }
  if (!host.text(fact::kPackage, "onnxruntime").empty() &&
      !host.text(fact::kPackage, "onnxruntime_gpu").empty()) {
    checkup.complain(
        Cause("cpu-only-build"),
        "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files.",
        {"Uninstall both, and then install onnxruntime-gpu alone."});
  }
  const std::string jaxlib = host.text(fact::kPackage, "jaxlib");
  if (!jaxlib.empty() && !contains(jaxlib, "cuda") &&
      host.text(fact::kPackage, "jax_cuda12_plugin").empty() &&
      host.text(fact::kPackage, "jax_cuda13_plugin").empty()) {
    checkup.say("JAX", "JAX has no CUDA plugin, so it will use only the CPU. Install jax[cuda12].");
  }
}

}  // namespace

// Whether these matter depends on the job, so each has a remark and none is a problem.
Section describe_host(const HostFacts& host, size_t gpus) {
  constexpr uint64_t kSmall = uint64_t{1} << 30;
  constexpr uint64_t kFewFiles = 4096;
  Section section{"Host", {}};
  const auto add = [&](const char* name, const std::string& value, bool is_notable = false,
                       const char* remark = "") {
    section.rows.push_back({{name}, {value}, {is_notable ? remark : "", Style::kNotable}});
  };
  if (const auto shm = host.number(fact::kShmBytes))
    add("/dev/shm", bytes_text(*shm), *shm < kSmall,
        "too small for data loaders and NCCL; use docker run --shm-size=8g");
  const std::optional<uint64_t> limit = host.number(fact::kMemoryLimit);
  if (const auto total = host.number(fact::kHostBytes)) {
    add("RAM", limit && limit < total ? bytes_text(*limit) + " of " + bytes_text(*total)
                                      : bytes_text(*total));
  }
  if (const auto files = host.number(fact::kOpenFilesLimit))
    add("Open files", number_text(*files), *files < kFewFiles,
        "may be too few for data loaders; run ulimit -n 65536");
  const std::optional<uint64_t> locked = host.number(fact::kLockedBytesLimit);
  if (locked && host.number(fact::kInfinibandDevices) > 0)
    add("Locked memory", bytes_text(*locked), *locked < kSmall,
        "too little for InfiniBand; run ulimit -l unlimited");
  if (gpus > 1 && host.number(fact::kIommus) > 0)
    add("IOMMU", "on", true, "if jobs on several GPUs hang, try NCCL_P2P_DISABLE=1");
  if (host.find(fact::kProgram, "gcc") != nullptr) {
    std::string compiler = host.text(fact::kProgram, "gcc");
    if (compiler.empty()) compiler = host.text(fact::kProgram, "clang");
    add("C compiler", compiler.empty() ? "none" : compiler, compiler.empty(),
        "Triton and torch.compile need one");
  }
  const std::optional<Version> toolkit = parse_version(host.text(fact::kToolkit));
  const std::optional<Version> torch = parse_version(host.text(fact::kTorchCuda));
  if (toolkit) {
    add("nvcc", "CUDA " + toolkit->text(), torch && torch->major != toolkit->major,
        "extensions will not build: PyTorch is for a different major CUDA version");
  }
  return section;
}

void check_host(Checkup& checkup) {
  const HostFacts host = survey([&](const common::Survey& look) {
    look.limits();
    look.build_tools();
    // Last first, so that the copy which Python would import is the latest on record.
    std::for_each(checkup.module_path.rbegin(), checkup.module_path.rend(),
                  [&](const std::string& folder) { look.packages(folder); });
  });
  check_packages(host, checkup);
  checkup.sections.push_back(describe_host(host, checkup.capabilities.size()));
}

}  // namespace gpushim::doctor
