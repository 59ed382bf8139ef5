#include "tools/diagnosis/rules/failed_request.h"
#include "tools/facts/memory_findings.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  const std::optional<FailedRequest> request = find_failed_request(facts);
  if (!request || !request->is_for_handle() || !request->was_gpu_full()) return {};
  const DeviceMemory& device = request->device;
  const std::vector<const MemoryHolder*> owners = device.owners_at(request->moment);
  if (owners.empty() || owners[0]->at_failure.bytes < device.total_bytes / 2) return {};

  const MemoryHolder& pool = *owners[0];
  const LibraryFamily* family = common::family_of_symbol(request->error->handle->call);
  const std::string library(family != nullptr ? family->product : "A library");
  Verdict verdict(
      Cause::kPoolStarvedLibrary, kLikely,
      "{} could not initialize because the GPU was full: {} had reserved {} of GPU {}'s {}.",
      library, pool.owner, bytes_text(pool.at_failure.bytes), device.device,
      bytes_text(device.total_bytes));
  request->describe(verdict);
  const format::Growth growth = facts.process.settings.growth;
  if (pool.can_grow() && !facts.process.grown_pools.contains(pool.owner) &&
      (growth == format::Growth::kOff || growth == format::Growth::kAuto)) {
    verdict.rerun(fmt::format("Stop {} from reserving the GPU's memory up front: set {}, or have "
                              "gpushim do it (GPUSHIM_GROWTH=on):",
                              pool.owner, growth_setting(pool.owner)),
                  {{{"GPUSHIM_GROWTH", "on"}}});
  } else {
    const std::string more =
        fmt::format("{}MiB", std::max<uint64_t>(device.headroom_bytes >> 19, 1024));
    verdict.rerun(
        "Rerun with gpushim keeping some GPU memory free for " + library + " (GPUSHIM_HEADROOM):",
        {{{"GPUSHIM_HEADROOM", more}}});
  }
  if (pool.can_grow() && std::ranges::count_if(device.owners, &MemoryHolder::is_framework) > 1) {
    verdict.advise("If {} only loads data here, hide the GPU from it with {}.", pool.owner,
                   pool.owner == format::kXla ? "JAX_PLATFORMS=cpu"
                                              : "tf.config.set_visible_devices([], \"GPU\")");
  }
  return verdict;
});

}  // namespace gpushim::rules
