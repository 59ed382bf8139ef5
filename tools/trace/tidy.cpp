#include "tools/trace/tidy.h"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "shim/common/storage/tidier.h"
#include "tools/base/words.h"

namespace gpushim {
namespace {

std::unique_ptr<common::Tidier> open_trace_root() {
  auto tidier = std::make_unique<common::Tidier>();
  tidier->open(common::trace_root().data(), common::trace_root_is_default());
  return tidier;
}

}  // namespace

void compact_finished_traces() {
  open_trace_root()->compact_runs(std::chrono::steady_clock::now() + std::chrono::seconds(2));
}

void tidy_after_run(const std::string& run_folder) {
  const std::string run(base_name(run_folder));
  const auto tidier = open_trace_root();
  tidier->compact_run(run.c_str());
  tidier->keep_budget(run.c_str(), 0);
}

std::vector<std::string> describe_dropped_runs(const std::string& root) {
  common::DroppedRuns dropped{};
  std::ifstream file(std::filesystem::path(root) / common::kDroppedRunsFile, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(&dropped), sizeof dropped)) return {};
  std::vector<std::string> parts;
  if (dropped.healthy != 0) parts.push_back(counted(dropped.healthy, "healthy run"));
  if (dropped.repeats != 0) parts.push_back(counted(dropped.repeats, "repeated failure"));
  if (dropped.other_failed != 0) parts.push_back(counted(dropped.other_failed, "old failed run"));
  if (parts.empty()) return {};
  std::vector<std::string> lines = {fmt::format("Dropped to keep this folder within {}: {}.",
                                                bytes_text(common::kDefaultFolderBudget),
                                                joined(parts, ", "))};
  for (const auto& [name, count] : dropped.repeated) {
    if (count == 0) continue;
    lines.push_back(fmt::format("  {} of the failure in {}", counted(count, "repeat"),
                                std::string_view(name.data(), strnlen(name.data(), name.size()))));
  }
  return lines;
}

}  // namespace gpushim
