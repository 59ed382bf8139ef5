#include <fmt/core.h>

#include <algorithm>

#include "tools/output/html/sections.h"
#include "tools/symbols/call_path.h"

namespace gpushim::html {
namespace {

JsonObject holder_json(const Writer& writer, const MemoryHolder& holder) {
  JsonObject object;
  object.text("owner", writer.text(holder.owner)).number("end", holder.live.bytes);
  return object.number("peak", holder.at_peak.bytes).number("failure", holder.at_failure.bytes);
}

JsonObject site_json(Writer& writer, const MemorySite& site) {
  std::vector<std::string> python;
  std::vector<std::string> native;
  for (const CallStep& step : call_path(site.stack, writer.process.directory)) {
    std::vector<std::string>& steps = step.is_python ? python : native;
    if (steps.size() < writer.room) steps.push_back(std::to_string(writer.name(step.name)));
  }
  JsonObject object = holder_json(writer, site);
  return object.array("python", python)
      .array("native", native)
      .number("stack", writer.stack(site.stack));
}

JsonObject point_json(const MemoryPoint& point) {
  JsonObject object;
  object.number("ns", point.elapsed_ns).number("live", point.live_bytes);
  std::vector<std::string> by_owner;
  by_owner.reserve(point.by_owner.size());
  for (const uint64_t bytes : point.by_owner) by_owner.push_back(std::to_string(bytes));
  return object.number("highest", point.highest_bytes).array("by_owner", by_owner);
}

JsonObject failure_json(const MemoryAtFailure& failure) {
  JsonObject object;
  object.number("ns", failure.elapsed_ns).number("live", failure.live_bytes);
  if (failure.card) {
    object.number("free", failure.card->free_bytes);
    object.number("unattributed", failure.card->unattributed_bytes);
  }
  return object;
}

JsonObject device_json(Writer& writer, const DeviceMemory& device) {
  JsonObject object;
  object.text("title", device.device == format::kPinnedHost ? "Pinned host memory"
                                                            : fmt::format("GPU {}", device.device));
  object.text("name", writer.text(device.name)).number("total", device.total_bytes);
  object.number("limit", device.limit_bytes).number("end", device.live_bytes);
  object.number("peak", device.peak_bytes).number("peak_ns", device.peak_elapsed_ns);
  if (device.failure) object.object("failure", failure_json(*device.failure));
  object.array("owners", Writer::each(device.owners, writer.room, [&](const MemoryHolder& each) {
                 return holder_json(writer, each);
               }));
  object.array("sites", Writer::each(device.sites, writer.room, [&](const MemorySite& each) {
                 return site_json(writer, each);
               }));
  object.texts("series_owners", writer.texts(device.series_owners));
  return object.array("series", Writer::each(device.series, SIZE_MAX, point_json));
}

}  // namespace

void add_memory(Writer& writer, JsonObject& data) {
  const Memory& memory = writer.process.memory;
  std::vector<const DeviceMemory*> used;
  for (const DeviceMemory& device : memory.devices) used.push_back(&device);
  used.push_back(&memory.pinned_host);
  std::erase_if(used,
                [](const auto* device) { return device->peak_bytes == 0 && !device->failure; });
  std::stable_partition(used.begin(), used.end(),
                        [](const auto* device) { return device->failure.has_value(); });
  data.array("devices", Writer::each(used, writer.room / 8 + 1, [&](const DeviceMemory* device) {
               return device_json(writer, *device);
             }));
}

}  // namespace gpushim::html
