#include "tools/diagnosis/rules/host.h"
#include "tools/diagnosis/rules/installation.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  constexpr int32_t kSystemNotReady = 802;
  if (facts.symptom.code() != kSystemNotReady) return {};
  const std::optional<uint64_t> managers = facts.evidence.host.number(fact::kFabricManagers);
  const uint64_t switches = facts.evidence.host.number(fact::kNvSwitches).value_or(0);
  const std::string& release = facts.evidence.kernel_module;
  Verdict verdict(
      Cause("fabric-manager"), managers == 0 && switches != 0 ? kCertain : kLikely,
      "NVIDIA Fabric Manager {}, and GPUs connected by NVSwitch cannot start without it.",
      managers > 0 ? "has not finished setting up this host" : "is not running on this host");
  cite_error(facts, verdict);
  if (switches != 0)
    verdict.because("The host has {}.", counted(switches, "NVSwitch", "NVSwitches"));
  if (managers)
    verdict.because("{} named nv-fabricmanager is running.",
                    *managers == 0 ? "No process" : "A process");
  if (managers.value_or(0) == 0) {
    verdict.suggest(fmt::format("On the host, not in a container, install nvidia-fabricmanager of "
                                "exactly the driver's version{}, and start it:",
                                release.empty() ? "" : ", " + release),
                    "sudo systemctl enable --now nvidia-fabricmanager");
  }
  verdict.suggest(
      "If Fabric Manager is installed, read its log. After an upgrade, its version often no longer "
      "matches the driver's:",
      "journalctl -u nvidia-fabricmanager -n 30");
  if (switches == 0) {
    verdict.advise(
        "In a virtual machine that has only some of the host's GPUs, ask the cloud provider to fix "
        "this.");
  }
  return verdict;
});

}  // namespace gpushim::rules
