#include <charconv>

#include "tools/diagnosis/rules/host.h"
#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {
namespace {

// As Linux numbers them, whichever system reads the trace.
constexpr int32_t kNotPermitted = 1;
constexpr int32_t kNoSuchFile = 2;
constexpr int32_t kNoDriverBehind = 6;
constexpr int32_t kPermissionDenied = 13;

const DeviceNode* node(const Evidence& evidence, std::string_view path) {
  const auto found = std::ranges::find(evidence.nodes, path, &DeviceNode::path);
  return found != evidence.nodes.end() ? &*found : nullptr;
}

enum class Hides { kNo, kPerhaps, kEveryGpu };

// The driver reads the list only as far as its first entry that is no device.
Hides what_variable_hides(const Evidence& evidence) {
  if (!evidence.visible_devices) return Hides::kNo;
  std::string_view list = *evidence.visible_devices;
  list.remove_prefix(std::min(list.find_first_not_of(' '), list.size()));
  if (list.starts_with("GPU-") || list.starts_with("MIG-")) return Hides::kNo;
  size_t first = 0;
  if (std::from_chars(list.data(), list.data() + list.size(), first).ec != std::errc{})
    return Hides::kEveryGpu;
  const size_t gpus = std::ranges::count_if(evidence.nodes, [](const DeviceNode& each) {
    return !each.path.empty() && each.path.back() >= '0' && each.path.back() <= '9';
  });
  // Windows and WSL have no nodes to count, and nor has a host whose driver is not ready.
  if (gpus == 0) return first == 0 ? Hides::kNo : Hides::kPerhaps;
  return first >= gpus ? Hides::kEveryGpu : Hides::kNo;
}

// The fact is empty if there is none.
struct Reason {
  std::string fact;
  std::string remedy;
  std::string command{};
  std::string_view kind{};
};

Reason node_reason(const Evidence& evidence) {
  const bool has_usable_gpu = std::ranges::any_of(evidence.nodes, [](const DeviceNode& each) {
    return each.error == 0 && each.path != "/dev/nvidiactl" && each.path != "/dev/nvidia-uvm";
  });
  for (const DeviceNode& each : evidence.nodes) {
    const std::string fact = fmt::format("{} cannot be opened ({})", each.path, each.reason);
    if (each.error == kPermissionDenied)
      return {fact,
              "Add your user to the group that owns the device file, and log in again. This shows "
              "the group:",
              "ls -l " + shell_word(each.path), "permission"};
    // A scheduler forbids the GPUs of other jobs in just this way.
    if (each.error == kNotPermitted && !has_usable_gpu) {
      return {fact,
              "Request a GPU from the scheduler: the job's cgroup denies it access. In a container "
              "that has lost its GPUs, as happens when systemd is reloaded, restart the container.",
              "", "cgroup"};
    }
  }
  const DeviceNode* control = node(evidence, "/dev/nvidiactl");
  if (control != nullptr && control->error == kNoDriverBehind) {
    return {"NVIDIA's kernel module is not loaded",
            "If this host has a GPU, load the NVIDIA kernel module:", "sudo modprobe nvidia",
            "not-passed"};
  }
  if (control == nullptr || control->error != kNoSuchFile || node(evidence, "/dev/dxg") ||
      node(evidence, "/dev/nvmap"))
    return {};
  if (evidence.kernel_module.empty()) {
    return {"there is no /dev/nvidiactl, and no sign of NVIDIA's kernel module",
            "In a container, start it with --gpus all. On a host that has a GPU, load the NVIDIA "
            "kernel module:",
            "sudo modprobe nvidia", "not-passed"};
  }
  return {
      "there is no /dev/nvidiactl, although kernel module " + evidence.kernel_module + " is loaded",
      "In a container, start it with --gpus all. On a host, create the device files:",
      "sudo nvidia-modprobe -u -c 0", "not-passed"};
}

Reason unified_memory_reason(const Evidence& evidence) {
  const DeviceNode* unified = node(evidence, "/dev/nvidia-uvm");
  Reason reason{"",
                "Stop every CUDA program, and reload the nvidia_uvm kernel module, which a suspend "
                "can break:",
                "sudo rmmod nvidia_uvm; sudo modprobe nvidia_uvm"};
  if (evidence.suspended_ns != 0) {
    reason.fact =
        "the host has been suspended, for " + duration_text(evidence.suspended_ns) + " in all";
  } else if (unified != nullptr && unified->error != 0) {
    if (unified->error == kNoSuchFile)
      reason = {"", "Load the nvidia_uvm kernel module and create its device file:",
                "sudo nvidia-modprobe -u -c 0"};
    reason.fact = fmt::format("{} cannot be opened ({})", unified->path, unified->reason);
  }
  if (!reason.fact.empty()) reason.kind = "unified-memory";
  return reason;
}

Reason mig_reason(const HostFacts& host) {
  if (host.number(fact::kMigGpus).value_or(0) == 0 || host.number(fact::kMigInstances) != 0)
    return {};
  return {"MIG mode is on, and no MIG instance has been created",
          "Create a MIG instance with `nvidia-smi mig -cgi PROFILE -C`, or turn MIG off:",
          "sudo nvidia-smi -mig 0", "mig"};
}

const Rule kRule([](const Case& facts) -> Proposal {
  const int32_t code = facts.symptom.code();
  if ((code != kNoDevice && code != kInvalidDevice && code != kUnknownError) ||
      facts.symptom.driver_error->call != "cuInit")
    return {};
  const Evidence& evidence = facts.evidence;
  const std::string setting =
      "CUDA_VISIBLE_DEVICES=" + shell_word(evidence.visible_devices.value_or(""));
  const Hides hides = code != kUnknownError ? what_variable_hides(evidence) : Hides::kNo;
  const bool is_hidden = hides != Hides::kNo;
  // NVML could not have told of MIG if the nodes were at fault.
  Reason host = mig_reason(evidence.host);
  if (host.fact.empty()) host = node_reason(evidence);
  if (host.fact.empty() && code == kUnknownError) host = unified_memory_reason(evidence);
  // Whatever else is amiss on such a node follows from that.
  const bool is_unasked = code != kUnknownError && has_no_gpu_from_slurm(facts) &&
                          !evidence.has_set_visible_devices && host.kind != "permission" &&
                          host.kind != "mig";
  std::string why = host.fact;
  if (is_unasked) {
    why = "Slurm gave the job no GPU";
  } else if (hides == Hides::kEveryGpu) {
    why = setting + " hides every GPU";
  } else if (is_hidden) {
    why += fmt::format("{}{} starts with a GPU that is not there", why.empty() ? "" : ", or ",
                       setting);
  }

  Verdict verdict(Cause::kNoDevice,
                  is_unasked || (facts.exceptions.empty() && why.empty()) ? kLikely : kCertain,
                  "CUDA found no usable GPU{}{}.", why.empty() ? "" : ": ", why);
  const bool has_two_reasons = hides == Hides::kPerhaps && !host.fact.empty();
  if (hides == Hides::kPerhaps) verdict.limit_to(kLikely);
  verdict.kind = is_unasked                      ? "not-requested"
                 : is_hidden && !has_two_reasons ? "hidden"
                                                 : host.kind;
  cite_error(facts, verdict);
  if (is_unasked) {
    advise_asking_for_gpu(facts, verdict);
    return verdict;
  }
  const std::string setter = is_hidden ? setter_of_visible_devices(facts) : "";
  if (!evidence.visible_devices) {
    verdict.rule_out("Not CUDA_VISIBLE_DEVICES, which was unset.");
  } else if (!is_hidden) {
    verdict.because("{}.", setting);
  } else if (setter == "Ray") {
    verdict.advise(
        "Ray hides the GPUs from a task or actor that asked for none: give it `num_gpus=1`.");
  } else if (evidence.has_set_visible_devices) {
    verdict.advise(
        "The program sets CUDA_VISIBLE_DEVICES itself{}. Remove that, or list GPUs that exist, "
        "counting from 0.",
        setter.starts_with("the program") ? "" : ", at " + setter);
  } else {
    if (!setter.empty()) verdict.because("It was {} that set CUDA_VISIBLE_DEVICES.", setter);
    verdict.rerun(
        "Set CUDA_VISIBLE_DEVICES to GPUs that exist, counting from 0, or unset it, also in any "
        "script that sets it. To rerun with it unset:",
        {.environment = {{"CUDA_VISIBLE_DEVICES", "", Variable::Change::kUnset}}});
  }
  if (!host.fact.empty()) {
    const bool is_second = is_hidden && !has_two_reasons;
    if (is_second) verdict.because("Also, {}.", host.fact);
    if (host.kind != "not-passed" || !advise_asking_for_gpu(facts, verdict))
      verdict.suggest((is_second ? "That alone will not be enough. " : "") + host.remedy,
                      host.command);
  } else if (!is_hidden) {
    verdict.suggest("Check which GPUs the driver sees:", "nvidia-smi -L");
    suggest_kernel_log(facts, "Look for the driver's errors in the system log:", "nvrm", verdict);
  }
  cite_driver(facts, verdict);
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
