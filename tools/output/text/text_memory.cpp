#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/facts/memory_findings.h"
#include "tools/output/text/text_sections.h"

namespace gpushim::text {
namespace {

// Many stacks lead from one line of the user's.
struct Line {
  std::string place;
  const MemorySite* largest;
  format::Held held;
};

Moment moment_of(const DeviceMemory& device) {
  return device.failure ? Moment::kFailure : Moment::kPeak;
}

bool is_about_memory(const Verdict& verdict) {
  return contains(verdict.cause, "memory") || verdict.cause == "limit-reached" ||
         verdict.cause == "other-process" || verdict.cause == "pool-starved-library" ||
         verdict.cause == "growth-fragmented";
}

std::string held_text(const DeviceMemory& device) {
  const std::string total = device.total_bytes != 0 ? " of " + bytes_text(device.total_bytes) : "";
  if (!device.failure) return fmt::format("peak {}{}", bytes_text(device.peak_bytes), total);
  return fmt::format("{}{} held at the failure, peak {}", bytes_text(device.failure->live_bytes),
                     total, bytes_text(device.peak_bytes));
}

Row summary_row(const View& view, const std::string& label, const DeviceMemory& device) {
  return {{label},
          {held_text(device)},
          {owners_text(device, moment_of(device), view.shown(device.owners.size(), 3))}};
}

std::vector<Line> lines_of(const View& view, const DeviceMemory& device) {
  const Moment moment = moment_of(device);
  std::vector<Line> lines;
  for (const MemorySite* site : device.sites_at(moment)) {
    const std::string place = view.process.place(site->stack);
    auto line = std::find_if(lines.begin(), lines.end(), [&](const Line& each) {
      return each.place == place && each.largest->owner == site->owner;
    });
    if (line == lines.end()) line = lines.insert(line, {place, site, {}});
    line->held.bytes += site->at(moment).bytes;
    line->held.blocks += site->at(moment).blocks;
  }
  std::stable_sort(lines.begin(), lines.end(),
                   [](const Line& a, const Line& b) { return a.held.bytes > b.held.bytes; });
  return lines;
}

void write_lines(const View& view, const DeviceMemory& device, size_t brief) {
  const std::vector<Line> lines = lines_of(view, device);
  const size_t shown = view.shown(lines.size(), brief);
  std::vector<Row> rows;
  bool has_pool = false;
  for (const Line& line : std::span(lines).first(shown)) {
    const std::string& owner = line.largest->owner;
    has_pool |= owner == format::kPyTorch || owner == format::kTensorFlow || owner == format::kXla;
    rows.push_back({{"  " + bytes_text(line.held.bytes)},
                    {counted(line.held.blocks, "block"), Style::kFaint},
                    {owner},
                    {line.place.empty() ? "(no stack)" : line.place}});
    if (view.full) add_frames(view, line.largest->stack, rows);
  }
  view.page.table(rows);
  write_remainder(view, lines.size() - shown, "more line");
  if (has_pool) {
    view.page.paragraph("These lines made a framework's pool grow; other tensors may use it now.",
                        Style::kFaint);
  }
}

// Squares the process's figure with nvidia-smi's.
void write_card(const View& view, const DeviceMemory& device) {
  const bool is_at_failure = device.failure && device.failure->card;
  const std::optional<CardUse>& card = is_at_failure ? device.failure->card : device.latest;
  if (!card || (card->unattributed_bytes == 0 && !view.full)) return;
  std::string text = fmt::format(
      "At {} the card had {} free, {} allocated here, and {} in contexts, code, pools' caches and "
      "other processes",
      is_at_failure ? "the failure" : duration_text(card->elapsed_ns), bytes_text(card->free_bytes),
      bytes_text(card->live_bytes), bytes_text(card->unattributed_bytes));
  if (device.at_first_context) {
    text += fmt::format(" ({} at the first context)",
                        bytes_text(device.at_first_context->unattributed_bytes));
  }
  view.page.paragraph(text + ".");
}

void write_refusals(const View& view, const DeviceMemory& device) {
  std::vector<std::string> parts;
  const auto add = [&](uint64_t count, const std::string& setting) {
    if (count != 0) parts.push_back(fmt::format("{} for {}", counted(count, "request"), setting));
  };
  add(device.refused_by_limit, fmt::format("GPUSHIM_LIMIT ({})", bytes_text(device.limit_bytes)));
  add(device.refused_by_headroom,
      fmt::format("GPUSHIM_HEADROOM ({})", bytes_text(device.headroom_bytes)));
  add(device.refused_by_strict, "GPUSHIM_GROWTH=strict");
  if (parts.empty()) return;
  view.page.paragraph(
      fmt::format("On GPU {} the shim itself refused {}.", device.device, joined(parts, ", ")));
}

// The one that failed, or else the fullest. There must be one.
const DeviceMemory& main_device(const Memory& memory) {
  const auto weight = [](const DeviceMemory& device) {
    return std::pair(device.failure ? device.failure->elapsed_ns : 0, device.peak_bytes);
  };
  return *std::max_element(memory.devices.begin(), memory.devices.end(),
                           [&](const auto& a, const auto& b) { return weight(a) < weight(b); });
}

}  // namespace

void write_memory(const View& view) {
  const Memory& memory = view.process.memory;
  const Verdict& verdict = view.report.verdict;
  const bool is_the_point = is_about_memory(verdict);
  const bool wants_detail = is_the_point || verdict.is_healthy();
  const size_t lines_shown = is_the_point ? 5 : 3;
  view.page.section("Memory");

  for (const DeviceMemory& device : memory.devices) {
    if (device.peak_bytes == 0 && !device.failure && !view.full) continue;
    view.page.table({summary_row(view, fmt::format("GPU {}", device.device), device)});
    if (view.full ||
        (wants_detail && !memory.pinned_host.failure && &device == &main_device(memory))) {
      write_lines(view, device, lines_shown);
      write_card(view, device);
      // A verdict about memory has said it already.
      if (const std::string rise = rise_text(device); !rise.empty() && !is_the_point) {
        view.page.paragraph(rise, Style::kNotable);
      }
    }
    write_refusals(view, device);
  }
  const DeviceMemory& pinned = memory.pinned_host;
  if (pinned.peak_bytes != 0 && (view.full || pinned.failure || verdict.is_healthy())) {
    view.page.table({summary_row(view, "Pinned", pinned)});
    if (view.full || pinned.failure) write_lines(view, pinned, lines_shown);
  }
  if (view.full && memory.address_space.peak_bytes != 0) {
    view.page.table({summary_row(view, "Addresses reserved", memory.address_space)});
  }
}

}  // namespace gpushim::text
