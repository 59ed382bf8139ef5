// The summary of a healthy run.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tools/base/words.h"
#include "tools/output/text/text_sections.h"

namespace gpushim::text {
namespace {

constexpr size_t kRowsShown = 5;

using Counts = std::vector<std::pair<std::string, uint64_t>>;

void write_busiest(const View& view, Counts counts) {
  std::stable_sort(counts.begin(), counts.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  counts.resize(view.shown(counts.size(), kRowsShown));
  std::vector<Row> rows;
  for (const auto& [name, count] : counts) {
    rows.push_back(
        {{fmt::format("{:>{}}", number_text(count), number_text(counts[0].second).size())},
         {name}});
  }
  view.page.table(rows);
}

}  // namespace

void write_activity(const View& view) {
  const Activity& activity = view.process.activity;
  view.page.section("Calls");
  view.page.paragraph(fmt::format("{} to the driver, {} among them; {} spent waiting for the GPU.",
                                  counted(activity.total_calls, "call"),
                                  counted(activity.launches, "launch", "launches"),
                                  duration_text(activity.waited_ns)));
  if (view.full) write_busiest(view, {activity.calls.begin(), activity.calls.end()});

  view.page.section("Kernels");
  std::map<std::string, uint64_t> kernels;
  for (const KernelLaunches& row : activity.kernels) {
    const char* unnamed = row.is_graph ? "(graph launches)" : "(unnamed kernels)";
    kernels[row.kernel != nullptr ? row.kernel->brief : unnamed] += row.launches;
  }
  write_busiest(view, {kernels.begin(), kernels.end()});

  view.page.section("Lines");
  const bool has_python =
      std::any_of(activity.sites.begin(), activity.sites.end(),
                  [](const SiteLaunches& site) { return site.stack.python != nullptr; });
  std::map<std::string, uint64_t> lines;
  for (const SiteLaunches& site : activity.sites) {
    const bool is_aside = has_python && site.stack.python == nullptr;
    lines[is_aside ? "(threads with no Python frames, such as autograd's)"
                   : view.process.place(site.stack)] += site.launches;
  }
  write_busiest(view, {lines.begin(), lines.end()});
}

}  // namespace gpushim::text
