#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/facts/memory_findings.h"
#include "tools/facts/memory_pool.h"
#include "tools/output/view/view.h"

namespace gpushim::view {
namespace {

using Holder = MemoryUse::Holder;

Moment moment_of(const DeviceMemory& device) {
  return device.failure ? Moment::kFailure : Moment::kPeak;
}

MemoryUse summary(const std::string& title, const DeviceMemory& device, bool full) {
  const std::string total = device.total_bytes != 0 ? " of " + bytes_text(device.total_bytes) : "";
  const std::string peak = "peak " + bytes_text(device.peak_bytes);
  return {&device, title,
          device.failure ? fmt::format("{}{} taken at the failure, {}",
                                       bytes_text(device.failure->live_bytes), total, peak)
                         : peak + total,
          owners_text(device, moment_of(device), full ? device.owners.size() : 3)};
}

void add_holders(const Process& process, size_t most, MemoryUse& use) {
  const Moment moment = moment_of(*use.device);
  std::vector<Holder>& holders = use.holders;
  // The lines that made a pool grow are not to blame, and what it holds says more.
  const Pool* pool = use.device->pool.get();
  const bool hides_pool = most != SIZE_MAX && pool != nullptr && pool->has_figures;
  for (const MemorySite* site : use.device->sites_at(moment)) {
    if (hides_pool &&
        (site->owner == pool->owner() || site->at(moment).bytes < use.device->total_bytes / 200)) {
      continue;
    }
    const std::string place = process.place(site->stack);
    auto holder = std::ranges::find_if(holders, [&](const Holder& each) {
      return each.place == place && each.largest->owner == site->owner;
    });
    if (holder == holders.end()) holder = holders.insert(holder, {place, site, {}});
    holder->held.bytes += site->at(moment).bytes;
    holder->held.blocks += site->at(moment).blocks;
  }
  std::ranges::stable_sort(holders, std::greater(), [](auto& each) { return each.held.bytes; });
  if (std::ranges::any_of(holders, [](auto& each) { return each.largest->stack.is_dropped; })) {
    use.notes.push_back(
        {"A line may hold more than is shown, since the trace dropped old detail to make room."});
  }
  for (; holders.size() > most; holders.pop_back()) ++use.holders_left_out;
  const auto is_pool = [](const Holder& each) { return each.largest->is_framework(); };
  if (std::ranges::any_of(holders, is_pool)) {
    use.notes.push_back(
        {"These lines made the framework's allocator take more GPU memory. Other tensors may be "
         "using that memory now."});
  }
}

// Squares the process's figure with nvidia-smi's.
void add_whole_gpu(bool full, MemoryUse& use) {
  const DeviceMemory& device = *use.device;
  const bool is_at_failure = device.failure && device.failure->gpu;
  const auto& gpu = is_at_failure ? device.failure->gpu : device.latest;
  if (!gpu || (gpu->unattributed_bytes == 0 && !full)) return;
  std::string text = fmt::format(
      "{}, the GPU had {} free, {} allocated by this process, and {} used by CUDA itself or by "
      "other processes",
      is_at_failure ? "At the failure"
                    : capitalised(duration_text(gpu->elapsed_ns)) + " into the run",
      bytes_text(gpu->free_bytes), bytes_text(gpu->live_bytes),
      bytes_text(gpu->unattributed_bytes));
  if (device.at_first_context) {
    text += fmt::format(" ({} when this process started CUDA)",
                        bytes_text(device.at_first_context->unattributed_bytes));
  }
  use.notes.push_back({text + "."});
}

void add_refusals(MemoryUse& use) {
  const DeviceMemory& device = *use.device;
  std::vector<std::string> parts;
  const auto add = [&](uint64_t count, const std::string& setting) {
    if (count != 0)
      parts.push_back(fmt::format("{} because of {}", counted(count, "allocation"), setting));
  };
  add(device.refused_by_limit, fmt::format("GPUSHIM_LIMIT ({})", bytes_text(device.limit_bytes)));
  add(device.refused_by_headroom,
      fmt::format("GPUSHIM_HEADROOM ({})", bytes_text(device.headroom_bytes)));
  add(device.refused_by_strict, "GPUSHIM_GROWTH=strict");
  if (parts.empty()) return;
  use.notes.push_back({fmt::format("On {}, gpushim refused {}.", use.title, joined(parts, ", "))});
}

}  // namespace

std::vector<MemoryUse> memory(const Process& process, const Answer& answer, bool full) {
  const Memory& memory = process.memory;
  const DeviceMemory& pinned = memory.pinned_host;
  const size_t brief = answer.is_about_memory || answer.is_about_host ? 5 : 3;
  const size_t most = full ? SIZE_MAX : brief;
  const bool wants_detail = (answer.is_about_memory || answer.is_healthy) && !pinned.failure;
  // The one that failed, or else the fullest.
  const auto main = std::ranges::max_element(memory.devices, {}, [](const DeviceMemory& device) {
    return std::tuple(device.pool != nullptr, device.failure ? device.failure->elapsed_ns : 0,
                      device.peak_bytes);
  });

  std::vector<MemoryUse> uses;
  for (const DeviceMemory& device : memory.devices) {
    const bool is_idle = device.peak_bytes == 0 && !device.failure;
    if (!full && (is_idle || answer.is_about_host)) continue;
    MemoryUse& use = uses.emplace_back(summary(fmt::format("GPU {}", device.device), device, full));
    if (full || (wants_detail && &device == &*main)) {
      add_holders(process, most, use);
      add_whole_gpu(full, use);
      // An answer about memory has said it already.
      const std::string rise = answer.is_about_memory ? "" : rise_text(device);
      if (!rise.empty()) use.notes.push_back({rise, true});
    }
    add_refusals(use);
  }
  if (pinned.failure || (pinned.peak_bytes != 0 && (full || answer.is_healthy))) {
    uses.push_back(summary("Pinned", pinned, full));
    if (full || pinned.failure) add_holders(process, most, uses.back());
  }
  if (full && memory.address_space.peak_bytes != 0) {
    uses.push_back(summary("Addresses reserved", memory.address_space, full));
  }
  return uses;
}

}  // namespace gpushim::view
