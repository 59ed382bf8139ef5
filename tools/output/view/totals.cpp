// What a process did over its whole run.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/output/view/view.h"
#include "tools/symbols/user_code.h"

namespace gpushim::view {
namespace {

Totals::Counts busiest(const std::map<std::string, uint64_t>& all, size_t most) {
  Totals::Counts counts(all.begin(), all.end());
  std::ranges::stable_sort(counts, std::greater(), [](const auto& each) { return each.second; });
  counts.resize(std::min(counts.size(), most));
  return counts;
}

const char* outcome_text(Outcome outcome) {
  constexpr std::array kTexts = {"broke the CUDA context",
                                 "not recovered from",
                                 "ignored by the program",
                                 "recovered from",
                                 "harmless",
                                 "result of an earlier error",
                                 "inside a failed library call"};
  return kTexts.at(static_cast<size_t>(outcome));
}

const char* sighting_text(format::Sighting sighting) {
  constexpr std::array kTexts = {"", "logged", "ended a thread", "thrown in C++",
                                 "called std::terminate"};
  const auto index = static_cast<size_t>(sighting);
  return kTexts.at(index < kTexts.size() ? index : 0);
}

}  // namespace

Totals totals(const Process& process, size_t most) {
  const Activity& activity = process.activity;
  std::map<std::string, uint64_t> kernels;
  for (const KernelLaunches& row : activity.kernels) {
    const char* unnamed = row.is_graph ? "(graph launches)" : "(unnamed kernels)";
    if (row.is_dropped) unnamed = kDroppedText;
    kernels[row.kernel != nullptr ? row.kernel->brief : unnamed] += row.launches;
  }
  const bool has_python = std::ranges::any_of(
      activity.sites, [](const SiteLaunches& site) { return site.stack.python != nullptr; });
  std::map<std::string, uint64_t> lines;
  for (const SiteLaunches& site : activity.sites) {
    const bool is_aside = has_python && site.stack.python == nullptr && !site.stack.is_dropped;
    lines[is_aside ? "(threads with no Python frames, such as autograd's)"
                   : process.place(site.stack)] += site.launches;
  }
  constexpr const char* kPartial =
      " The counts by kernel and line may be too low, since the trace dropped old detail to make "
      "room.";
  const bool is_partial = !activity.sites.empty() && activity.sites.back().stack.is_dropped;
  const std::string waited = duration_text(activity.waited_ns);
  return {fmt::format("{} to CUDA, including {}; {} spent waiting for the GPU.{}",
                      counted(activity.total_calls, "call"),
                      counted(activity.launches, "kernel launch", "kernel launches"), waited,
                      is_partial ? kPartial : ""),
          number_text(activity.total_calls),
          waited,
          busiest(activity.calls, most),
          busiest(kernels, most),
          busiest(lines, most)};
}

Table caught(const Process& process) {
  Table rows;
  for (auto each = process.caught.rbegin(); each != process.caught.rend(); ++each) {
    const PythonException& latest = each->latest[0];
    rows.push_back({clipped(latest.headline(), 60), "x" + number_text(each->count),
                    sighting_text(each->sighting), process.place(latest.stack)});
  }
  return rows;
}

Table errors(const Process& process) {
  Table rows;
  for (const Error& error : process.errors) {
    rows.push_back({error.call, error.label(), "x" + number_text(error.count),
                    outcome_text(error.outcome), process.place(error.stack)});
  }
  return rows;
}

}  // namespace gpushim::view
