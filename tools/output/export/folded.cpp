// Lines of "outer;inner;leaf 12", as flamegraph.pl and speedscope read them. They come from the
// trace's totals, so they cover the whole run. Equal stacks of all processes are added up.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tools/base/escape.h"
#include "tools/output/export/exporter.h"
#include "tools/symbols/call_path.h"

namespace gpushim {
namespace {

// The format has no quoting.
std::string frame_text(std::string_view name) {
  std::string text = printable(name);
  std::replace(text.begin(), text.end(), ';', ':');
  return text;
}

class Folded : public Exporter {
 public:
  Folded(std::ostream& out, Weight weight) : out_(out), weight_(weight) {}

  void add(const Exported& each) override {
    if (weight_ == Weight::kLaunches) {
      add_launches(each);
    } else {
      add_memory(each);
    }
  }

  void finish() override {
    for (const auto& [stack, weight] : weights_) out_ << stack << ' ' << weight << '\n';
  }

 private:
  void count(const Exported& each, std::string line, format::Stacks stacks, std::string_view leaf,
             uint64_t weight) {
    if (weight == 0) return;
    for (const CallStep& step : call_path(each.symbols.stack(stacks), each.process.directory)) {
      line += frame_text(step.name) + ';';
    }
    weights_[line + frame_text(leaf)] += weight;
  }

  void add_launches(const Exported& each) {
    for (const format::LaunchSiteRecord& site : each.trace.launch_sites) {
      const KernelName* kernel = each.symbols.kernel(site.kernel);
      const char* unnamed = site.is_graph != 0 ? "(graph)" : "(unnamed kernel)";
      count(each, {}, site.stacks, kernel != nullptr ? kernel->brief : unnamed, site.launches);
    }
  }

  void add_memory(const Exported& each) {
    for (const format::MemorySiteRecord& site : each.trace.memory_sites) {
      const format::DeviceRecord* record = each.trace.devices.find(site.device);
      const DeviceMemory* device =
          record != nullptr ? each.process.memory.find(record->ordinal) : nullptr;
      if (device == nullptr || (weight_ == Weight::kBytesAtFailure && !device->failure)) continue;
      format::Held held = site.holding.live;
      if (weight_ == Weight::kBytesAtPeak) held = site.holding.at_peak(*record);
      if (weight_ == Weight::kBytesAtFailure) held = site.holding.at_out_of_memory(*record);
      const format::MemoryOwnerRecord* owner = each.trace.memory_owners.find(site.owner);
      const std::string_view name = owner != nullptr ? each.trace.text(owner->name) : "";
      count(each, fmt::format("GPU {};", device->device), site.stacks,
            name.empty() ? "(unknown)" : name, held.bytes);
    }
  }

  std::ostream& out_;
  Weight weight_;
  std::map<std::string, uint64_t> weights_;
};

}  // namespace

std::unique_ptr<Exporter> folded_exporter(std::ostream& out, Weight weight) {
  return std::make_unique<Folded>(out, weight);
}

}  // namespace gpushim
