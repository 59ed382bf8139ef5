#include "tools/diagnosis/rules/host.h"

namespace gpushim::rules {
namespace {

// A container can have the GPUs and nvidia-smi, and still not have libcuda.
void weigh_driver_capabilities(const Case& facts, Verdict& verdict) {
  const std::string container = host_of(facts).text(fact::kContainer);
  const std::string given = surveyed(facts).variable("NVIDIA_DRIVER_CAPABILITIES");
  if ((container != "docker" && container != "kubernetes") || has_no_gpu_from_slurm(facts) ||
      contains(given, "compute") || given == "all")
    return;
  if (!given.empty())
    verdict.because(
        "NVIDIA_DRIVER_CAPABILITIES={} lacks `compute`, without which the container gets no "
        "libcuda.",
        given);
  verdict.advise(
      "If the container already has GPUs, set NVIDIA_DRIVER_CAPABILITIES=compute,utility in its "
      "environment{}.",
      container == "docker" ? ", and with `runtime: nvidia` also NVIDIA_VISIBLE_DEVICES=all" : "");
}

}  // namespace

// No call fails, since there is no driver. The runtime says 35, as for one that is too old.
const Rule kRule([](const Case& facts) -> Proposal {
  const Load* load = facts.evidence.missing_driver();
  if (load == nullptr || !facts.symptom.gave_up()) return {};
  const bool is_quoted = facts.exceptions.quotes(base_name(load->missing));
  if (!is_quoted && !facts.ending.may_be_due_to(load->time)) return {};
  Verdict verdict(
      Cause::kDriverMissing, is_quoted || facts.ending.confirms(load->time) ? kCertain : kLikely,
      "The NVIDIA driver was not found: {} could not be loaded.", base_name(load->missing));
  verdict.stack = load->stack;
  if (!load->loader_text.empty()) verdict.because("The dynamic linker said: {}", load->loader_text);
  verdict.rule_out(
      "Not an old driver: CUDA also says \"driver version is insufficient\" when there is none.");

  const auto is_real_name = [](const Load& each) {
    return base_name(each.missing) == "libcuda.so.1";
  };
  if (!facts.process.variable("WSL_DISTRO_NAME").empty()) {
    verdict.rerun(
        "Under WSL the driver comes from Windows, so do not install one in Linux. Rerun with its "
        "folder on the library path:",
        {.environment = {
             {"LD_LIBRARY_PATH", "/usr/lib/wsl/lib", Variable::Change::kPrependFolder}}});
  } else if (base_name(load->missing) == "libcuda.so" &&
             std::ranges::none_of(facts.evidence.loads, is_real_name)) {
    verdict.advise(
        "Load libcuda.so.1, the driver's real name. libcuda.so is a link that only some "
        "installations have.");
  } else if (advise_asking_for_gpu(facts, verdict)) {
    weigh_driver_capabilities(facts, verdict);
  } else if (facts.evidence.kernel_module.empty()) {
    verdict.advise(
        "Install the NVIDIA driver: neither the CUDA toolkit nor a pip package includes it.{}",
        facts.process.ran_on_windows ? "" : " In a container, start it with --gpus all.");
  } else {
    verdict.because("The NVIDIA kernel module, version {}, is loaded.",
                    facts.evidence.kernel_module);
    verdict.advise(
        "In a container, start it with --gpus all, and with compute among "
        "NVIDIA_DRIVER_CAPABILITIES. On a host, install the libraries of NVIDIA driver {}.",
        facts.evidence.kernel_module);
  }
  return verdict;
});

}  // namespace gpushim::rules
