#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/rules/installation.h"
#include "tools/diagnosis/rules/rules.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim::rules {
namespace {

// As Linux numbers them, whichever system reads the trace.
constexpr int32_t kNotPermitted = 1;
constexpr int32_t kNoSuchFile = 2;
constexpr int32_t kNoDriverBehind = 6;
constexpr int32_t kPermissionDenied = 13;

const DeviceNode* node(const Evidence& evidence, std::string_view path) {
  const auto found = std::find_if(evidence.nodes.begin(), evidence.nodes.end(),
                                  [&](const DeviceNode& each) { return each.path == path; });
  return found != evidence.nodes.end() ? &*found : nullptr;
}

size_t cards_with_nodes(const Evidence& evidence) {
  return std::count_if(evidence.nodes.begin(), evidence.nodes.end(), [](const DeviceNode& each) {
    return !each.path.empty() && each.path.back() >= '0' && each.path.back() <= '9';
  });
}

// The driver reads the list only as far as its first entry that is no device.
bool hides_every_card(const Evidence& evidence) {
  if (!evidence.visible_devices) return false;
  std::string_view list = *evidence.visible_devices;
  list.remove_prefix(std::min(list.find_first_not_of(' '), list.size()));
  if (list.starts_with("GPU-") || list.starts_with("MIG-")) return false;
  size_t first = 0;
  if (std::from_chars(list.data(), list.data() + list.size(), first).ec != std::errc{}) return true;
  const size_t cards = cards_with_nodes(evidence);
  return cards != 0 && first >= cards;
}

struct Reason {
  std::string fact;
  Advice advice;
};

std::optional<Reason> node_reason(const Evidence& evidence) {
  for (const DeviceNode& each : evidence.nodes) {
    const std::string fact = fmt::format("{} cannot be opened ({})", each.path, each.reason);
    if (each.error == kPermissionDenied) {
      return Reason{fact, {"Join the group that owns it:", "ls -l " + shell_word(each.path)}};
    }
    // A scheduler forbids the cards of other jobs in just this way.
    if (each.error == kNotPermitted &&
        std::none_of(evidence.nodes.begin(), evidence.nodes.end(), [](const DeviceNode& other) {
          return other.error == 0 && other.path != "/dev/nvidiactl" &&
                 other.path != "/dev/nvidia-uvm";
        })) {
      return Reason{fact,
                    {"A cgroup forbids it. Ask the scheduler for a GPU, or restart a container "
                     "that has lost its own."}};
    }
  }
  const DeviceNode* control = node(evidence, "/dev/nvidiactl");
  if (control != nullptr && control->error == kNoDriverBehind) {
    return Reason{"NVIDIA's kernel module is not loaded",
                  {"If this host has a GPU, load the module:", "sudo modprobe nvidia"}};
  }
  if (control == nullptr || control->error != kNoSuchFile ||
      node(evidence, "/dev/dxg") != nullptr || node(evidence, "/dev/nvmap") != nullptr) {
    return std::nullopt;
  }
  if (evidence.kernel_module.empty()) {
    return Reason{"there is no /dev/nvidiactl, and no sign of NVIDIA's kernel module",
                  {"If this host has a GPU, load the module. In a container, start it with "
                   "--gpus all instead:",
                   "sudo modprobe nvidia"}};
  }
  return Reason{fmt::format("there is no /dev/nvidiactl, although kernel module {} is loaded",
                            evidence.kernel_module),
                {"In a container, start it with --gpus all. On a host, make the nodes:",
                 "sudo nvidia-modprobe -u -c 0"}};
}

std::optional<Reason> unified_memory_reason(const Evidence& evidence, int32_t code) {
  if (code != kUnknownError) return std::nullopt;
  const DeviceNode* unified = node(evidence, "/dev/nvidia-uvm");
  const Advice reload = {"Stop every CUDA program, and reload the module that suspending breaks:",
                         "sudo rmmod nvidia_uvm; sudo modprobe nvidia_uvm"};
  if (evidence.suspended_ns != 0) {
    return Reason{fmt::format("the host has been suspended, for {} in all",
                              duration_text(evidence.suspended_ns)),
                  reload};
  }
  if (unified == nullptr || unified->error == 0) return std::nullopt;
  return Reason{fmt::format("{} cannot be opened ({})", unified->path, unified->reason),
                unified->error != kNoSuchFile
                    ? reload
                    : Advice{"Load its module and make the node:", "sudo nvidia-modprobe -u -c 0"}};
}

}  // namespace

std::optional<Verdict> no_device(const Case& facts) {
  const Error* error = facts.fatal_driver_error();
  if (error == nullptr || error->call != "cuInit" ||
      (error->code != kNoDevice && error->code != kInvalidDevice && error->code != kUnknownError)) {
    return std::nullopt;
  }
  const Evidence& evidence = facts.process.evidence;
  const std::string setting =
      "CUDA_VISIBLE_DEVICES=" + shell_word(evidence.visible_devices.value_or(""));
  const bool is_hidden = error->code != kUnknownError && hides_every_card(evidence);
  std::vector<Reason> reasons;
  if (is_hidden) {
    const bool is_inherited =
        std::none_of(facts.trace.notes.begin(), facts.trace.notes.end(), [](const auto& note) {
          return note.kind == format::NoteKind::kVisibleDevices && note.number != 0;
        });
    reasons.push_back(
        {setting + " hides every card",
         is_inherited
             ? Advice{"List GPUs that exist, from 0, or unset it, in any script that sets it too:",
                      facts.rerun("env -u CUDA_VISIBLE_DEVICES")}
             : Advice{"The program sets that variable itself: change it there."}});
  }
  std::optional<Reason> of_host = node_reason(evidence);
  if (!of_host) of_host = unified_memory_reason(evidence, error->code);
  if (of_host) reasons.push_back(*of_host);

  Verdict verdict{
      "no-device",
      evidence.exceptions.empty() && reasons.empty() ? Confidence::kLikely : Confidence::kCertain,
      fmt::format("The driver found no GPU that it can use{}.",
                  reasons.empty() ? "" : ": " + reasons[0].fact),
      {error->text() + '.'}};
  for (const Reason& reason : reasons) {
    if (&reason != reasons.data())
      verdict.evidence.push_back(fmt::format("Also, {}.", reason.fact));
    verdict.advice.push_back(reason.advice);
  }
  if (!evidence.visible_devices) {
    verdict.ruled_out.emplace_back("Not CUDA_VISIBLE_DEVICES, which was unset.");
  } else if (!is_hidden) {
    verdict.evidence.push_back(setting + '.');
  }
  append(verdict.evidence, driver_evidence(facts.process));
  if (reasons.empty()) {
    verdict.advice = {{"See which GPUs the driver has:", "nvidia-smi -L"},
                      {"See what it logged:", "dmesg -T | grep -i nvrm"}};
  }
  return verdict;
}

}  // namespace gpushim::rules
