#include "tools/trace/runs.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "shim/common/run_folder.h"
#include "tools/base/words.h"
#include "tools/platform/file.h"
#include "tools/trace/bundle.h"
#include "tools/trace/load.h"
#include "tools/trace/tidy.h"

namespace gpushim {
namespace {

namespace fs = std::filesystem;

// A file's own times change when it is copied, and lag behind writes to a mapping. They serve only
// for a damaged trace, which must not hide behind an older run.
uint64_t started(const std::string& trace) {
  try {
    return load_process_record(trace).started_unix_ns;
  } catch (const std::runtime_error&) {
    try {
      return os::File(trace).status().modified_unix_ns;
    } catch (const std::runtime_error&) {
      return 0;
    }
  }
}

std::vector<std::string> traces_at(const std::string& path, bool all_runs) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<std::string> traces = traces_in(path);
  if (!traces.empty() && !all_runs) return traces;
  const std::vector<std::string> runs = runs_in(path);
  for (const std::string& run : runs) {
    if (!all_runs && run != runs.back()) continue;
    for (std::string& trace : traces_in(run)) traces.push_back(std::move(trace));
  }
  if (traces.empty()) throw std::runtime_error(fmt::format("there are no traces in {}", path));
  return traces;
}

constexpr const char* kTraces = "traces";

std::vector<std::string> open_bundle(const std::string& path) {
  try {
    static const Lookups replay(read_bundle(path));
    Strings traces = looked_up({kTraces}, nullptr);
    if (traces.empty()) throw std::runtime_error("it holds no traces");
    if (std::set(traces.begin(), traces.end()).size() != traces.size())
      throw std::runtime_error("it is damaged: it lists a trace twice");
    return traces;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

}  // namespace

std::string trace_root() {
  const common::Path root = common::trace_root();
  if (root[0] == '\0') {
    throw std::runtime_error(fmt::format("there is no folder: {}", common::why_no_trace_root()));
  }
  return fs::absolute(root.data()).string();
}

std::vector<std::string> entries_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    paths.push_back(entry.path().string());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::vector<std::string> traces_in(const std::string& folder) {
  std::vector<std::string> paths = entries_in(folder);
  std::erase_if(paths, [](const std::string& path) {
    std::error_code error;
    // macOS puts a file whose name starts so beside each one that it copies.
    return !path.ends_with(format::kExtension) || base_name(path).starts_with("._") ||
           fs::is_directory(path, error);
  });
  return paths;
}

std::vector<std::string> runs_in(const std::string& root) {
  std::set<std::pair<uint64_t, std::string>> dated;
  for (const std::string& folder : entries_in(root)) {
    const std::vector<std::string> traces = traces_in(folder);
    uint64_t latest = 0;
    for (const std::string& trace : traces) latest = std::max(latest, started(trace));
    if (!traces.empty()) dated.emplace(latest, folder);
  }
  std::vector<std::string> runs;
  runs.reserve(dated.size());
  for (const auto& run : dated) runs.push_back(run.second);
  return runs;
}

std::string resolve_run_name(const std::string& path) {
  // It comes of an unset variable, and would name the folder of all runs.
  if (path.empty()) throw std::runtime_error("the name of a run or a trace is empty");
  std::error_code error;
  if (fs::exists(path, error) || fs::path(path).has_parent_path()) return path;
  const fs::path run = fs::path(common::trace_root().data()) / path;
  return fs::is_directory(run, error) ? run.string() : path;
}

std::vector<std::string> find_traces(std::vector<std::string> paths, bool all_runs) {
  if (const auto bundle = std::ranges::find_if(paths, is_bundle); bundle != paths.end()) {
    if (paths.size() > 1)
      throw std::runtime_error(fmt::format("{} is a bundle, and must be given alone", *bundle));
    return open_bundle(*bundle);
  }
  compact_finished_traces();
  std::error_code error;
  if (paths.empty()) {
    paths.push_back(trace_root());
    if (!fs::exists(paths[0], error)) {
      throw std::runtime_error(
          fmt::format("there are no traces in {}: `gpushim run -- COMMAND` records one, but not if "
                      "the command ends before it uses CUDA",
                      paths[0]));
    }
  }
  std::vector<std::string> traces;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    for (std::string& trace : traces_at(resolve_run_name(path), all_runs)) {
      const fs::path real = fs::canonical(trace, error);
      if (error || seen.insert(real).second) traces.push_back(std::move(trace));
    }
  }
  return looked_up({kTraces}, [&] { return traces; });
}

}  // namespace gpushim
