// Lines of "outer;inner;leaf 12", as flamegraph.pl and speedscope read them. They come from the
// trace's totals, so they cover the whole run. Equal stacks of all processes are added up.
#include <fmt/core.h>

#include <map>

#include "tools/base/escape.h"
#include "tools/output/export/export.h"
#include "tools/symbols/call_path.h"

namespace gpushim {
namespace {

// The format has no quoting.
std::string frame_text(std::string_view name) { return replaced(printable(name), ';', ":"); }

using Weights = std::map<std::string, uint64_t>;

void count(const Exported& each, std::string line, format::Stacks stacks, std::string_view leaf,
           uint64_t weight, Weights& weights) {
  if (weight == 0) return;
  for (const CallStep& step : call_path(each.symbols.stack(stacks), each.process.directory)) {
    line += frame_text(step.name) + ';';
  }
  weights[line + frame_text(leaf)] += weight;
}

void add_launches(const Exported& each, Weights& weights) {
  for (const format::LaunchSiteRecord& site : each.trace.launch_sites) {
    const KernelName* kernel = each.symbols.kernel(site.kernel);
    const char* unnamed = site.is_graph != 0 ? "(graph)" : "(unnamed kernel)";
    if (site.kernel == format::kLost) unnamed = "(others)";
    count(each, {}, site.stacks, kernel != nullptr ? kernel->brief : unnamed, site.launches,
          weights);
  }
}

void add_memory(const Exported& each, Weight weight, Weights& weights) {
  for (const format::MemorySiteRecord& site : each.trace.memory_sites) {
    const format::DeviceRecord* record = each.trace.devices.find(site.device);
    const DeviceMemory* device =
        record != nullptr ? each.process.memory.find(record->ordinal) : nullptr;
    if (device == nullptr || (weight == Weight::kBytesAtFailure && !device->failure)) continue;
    format::Held held = site.holding.live;
    if (weight == Weight::kBytesAtPeak) held = site.holding.at_peak(*record);
    if (weight == Weight::kBytesAtFailure) held = site.holding.at_out_of_memory(*record);
    const format::MemoryOwnerRecord* owner = each.trace.memory_owners.find(site.owner);
    const std::string_view name = owner != nullptr ? each.trace.text(owner->name) : "";
    count(each, fmt::format("GPU {};", device->device), site.stacks,
          name.empty() ? "(unknown)" : name, held.bytes, weights);
  }
}

}  // namespace

void write_folded(const ForEachTrace& for_each, Weight weight, std::ostream& out) {
  Weights weights;
  for_each([&](const Exported& each) {
    weight == Weight::kLaunches ? add_launches(each, weights) : add_memory(each, weight, weights);
  });
  for (const auto& [stack, total] : weights) out << stack << ' ' << total << '\n';
}

}  // namespace gpushim
