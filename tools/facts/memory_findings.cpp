#include "tools/facts/memory_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tools/base/words.h"

namespace gpushim {
namespace {

std::string_view growth_variable(const std::string& owner) {
  if (owner == format::kXla) return "XLA_PYTHON_CLIENT_PREALLOCATE";
  return owner == format::kTensorFlow ? "TF_FORCE_GPU_ALLOW_GROWTH" : "";
}

// The least that was held at any time from `from` to `to`.
uint64_t floor_between(const std::vector<MemoryPoint>& series, uint64_t from, uint64_t to) {
  uint64_t lowest = 0;
  for (const MemoryPoint& point : series) {
    if (point.elapsed_ns > to) break;
    lowest = point.elapsed_ns <= from ? point.live_bytes : std::min(lowest, point.lowest_bytes);
  }
  return lowest;
}

// The most that the process's other owners added to what they held when the pool first appeared.
uint64_t taken_after(const DeviceMemory& device, std::string_view owner) {
  const std::vector<std::string>& owners = device.series_owners;
  const size_t pool = std::ranges::find(owners, owner) - owners.begin();
  std::optional<uint64_t> before;
  uint64_t most = 0;
  for (const MemoryPoint& point : device.series) {
    if (pool >= point.by_owner.size() || point.by_owner[pool] == 0) continue;
    const uint64_t others = saturating_sub(point.live_bytes, point.by_owner[pool]);
    if (!before) before = others;
    most = std::max(most, saturating_sub(others, *before));
  }
  return most;
}

// Nobody asked for this growth, so a job that relies on it would break when gpushim is taken away.
void warn_if_growth_was_needed(const Process& process, std::vector<std::string>& warnings) {
  // What TensorFlow leaves free is less than this, or than a sixteenth of a large GPU.
  constexpr uint64_t kMostLeftFree = uint64_t{2} << 30;
  const std::string owner(format::kTensorFlow);
  if (!process.grown_pools.contains(owner)) return;
  for (const DeviceMemory& device : process.memory.devices) {
    const uint64_t taken = taken_after(device, owner);
    if (taken <= std::max(kMostLeftFree, device.total_bytes / 16)) continue;
    warnings.push_back(fmt::format(
        "This job may run out of GPU memory without gpushim. TensorFlow normally reserves nearly "
        "all of GPU {} when it starts; gpushim stopped that, and other code then used {}. To get "
        "the same without gpushim, turn on TensorFlow's allow_growth: set {}.",
        device.device, bytes_text(taken), growth_setting(owner)));
  }
}

}  // namespace

std::string growth_setting(const std::string& owner) {
  return fmt::format("{}={}", growth_variable(owner), owner != format::kXla);
}

std::string owners_text(const DeviceMemory& device, Moment moment, size_t most) {
  std::vector<std::string> parts;
  uint64_t rest = device.bytes_at(moment);
  for (const MemoryHolder* holder : device.owners_at(moment)) {
    if (parts.size() == most) break;
    parts.push_back(holder->owner + " " + bytes_text(holder->at(moment).bytes));
    rest = saturating_sub(rest, holder->at(moment).bytes);
  }
  if (rest != 0 && !parts.empty()) parts.push_back("others " + bytes_text(rest));
  return joined(parts, ", ");
}

std::string rise_text(const DeviceMemory& device) {
  // In a shorter time, a steady rise is a model being loaded.
  constexpr uint64_t kShortestRun = 60 * kOneSecond;
  if (device.series.empty()) return "";
  const uint64_t start = device.series.front().elapsed_ns;
  const uint64_t span = elapsed(start, device.peak_elapsed_ns);
  if (span < kShortestRun) return "";

  // The floor, since a healthy job's peaks vary. The first fifth is its warming up.
  std::array<uint64_t, 4> floors{};
  for (size_t part = 0; part < floors.size(); ++part) {
    floors.at(part) =
        floor_between(device.series, start + span / 5 * (part + 1), start + span / 5 * (part + 2));
  }
  const bool is_steady =
      std::adjacent_find(floors.begin(), floors.end(), std::greater_equal<>()) == floors.end();
  if (!is_steady || floors.back() - floors.front() < device.peak_bytes / 20) return "";
  return fmt::format(
      "GPU memory use rose steadily, as with a leak: from {} at {} to {} at {} into the run.",
      bytes_text(floors.front()), duration_text(start + span / 5), bytes_text(device.peak_bytes),
      duration_text(device.peak_elapsed_ns));
}

std::set<std::string> find_grown_pools(const Trace& trace, const Process& process) {
  std::set<std::string> grown;
  for (const format::NoteRecord& note : trace.notes) {
    if (note.kind == format::NoteKind::kGrownPool) grown.emplace(trace.text(note.name));
  }
  // That release has no such note.
  const bool must_infer = trace.text(trace.process.shim_version) == "0.1.0" &&
                          process.settings.growth != format::Growth::kAuto;
  for (const DeviceMemory& device : process.memory.devices) {
    for (const MemoryHolder& pool : device.owners) {
      const std::string_view variable = growth_variable(pool.owner);
      const bool was_set =
          std::ranges::count(process.changes, variable, &ChangedVariable::name) != 0;
      if (must_infer && !variable.empty() && (was_set || device.refused_by_strict != 0)) {
        grown.insert(pool.owner);
      }
    }
    for (const MemorySite& site : device.sites) {
      if (site.grabbed_bytes != 0) grown.erase(site.owner);
    }
  }
  return grown;
}

void add_memory_warnings(const Process& process, std::vector<std::string>& warnings) {
  // In that mode a pool that is taken up front is the program's choice.
  if (process.settings.growth == format::Growth::kAuto)
    return warn_if_growth_was_needed(process, warnings);
  for (const DeviceMemory& device : process.memory.devices) {
    for (const MemorySite& site : device.sites) {
      if (site.grabbed_bytes == 0) continue;
      const bool is_strict = process.settings.growth == format::Growth::kStrict;
      warnings.push_back(fmt::format(
          "{} reserved {} of GPU {} up front{}, and gpushim could not prevent that. To have it "
          "take memory only as needed, set {} in the program, or set {}.",
          site.owner, bytes_text(site.grabbed_bytes), device.device, process.at(site.stack),
          growth_setting(site.owner), is_strict ? "GPUSHIM_LIMIT" : "GPUSHIM_GROWTH=strict"));
    }
  }
}

}  // namespace gpushim
