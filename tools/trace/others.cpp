#include "tools/trace/others.h"

namespace gpushim {
namespace {

using namespace format;

void subtract(Held& from, const Held& part) {
  from = {saturating_sub(from.bytes, part.bytes), saturating_sub(from.blocks, part.blocks)};
}

void add_other_memory(Trace& trace) {
  constexpr auto kMixed = static_cast<MemoryKind>(UINT32_MAX);
  std::vector<MemorySiteRecord> others;
  for (const MemoryOwnerRecord& owner : trace.memory_owners) {
    const DeviceRecord* found = trace.devices.find(owner.device);
    const DeviceRecord device = found != nullptr ? *found : DeviceRecord{};
    const Holding& all = owner.holding;
    const Holding rest = {all.live,
                          0,
                          all.allocations,
                          {device.peak_serial, all.at_peak(device)},
                          {device.out_of_memory.serial, all.at_out_of_memory(device)}};
    const auto id = static_cast<Id>(others.size() + 1);
    others.push_back({owner.device, id, {kLost, kLost}, kMixed, 0, 0, 0, rest});
  }
  for (const MemorySiteRecord& site : trace.memory_sites) {
    const DeviceRecord* device = trace.devices.find(site.device);
    if (device == nullptr || site.owner - 1 >= others.size()) continue;
    Holding& rest = others[site.owner - 1].holding;
    subtract(rest.live, site.holding.live);
    subtract(rest.before_peak_passed.held, site.holding.at_peak(*device));
    subtract(rest.at_last_out_of_memory.held, site.holding.at_out_of_memory(*device));
    rest.allocations = saturating_sub(rest.allocations, site.holding.allocations);
  }
  for (MemorySiteRecord& site : others) {
    Holding& rest = site.holding;
    rest.peak_bytes = std::max(rest.live.bytes, rest.before_peak_passed.held.bytes);
    if (rest.allocations != 0) trace.memory_sites.push_back(site);
  }
}

}  // namespace

void add_other_sites(Trace& trace) {
  if (const uint64_t launches = trace.section(Section::kLaunchSites).dropped) {
    trace.launch_sites.push_back({kLost, {kLost, kLost}, 0, launches});
  }
  if (trace.section(Section::kMemorySites).dropped != 0) add_other_memory(trace);
}

}  // namespace gpushim
