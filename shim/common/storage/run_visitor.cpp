#include "shim/common/storage/run_visitor.h"

#include <cstdio>
#include <optional>
#include <utility>

#include "shim/common/cuda_libraries.h"

namespace gpushim::common {

// A path that was cut short would name some other file.
const Path& RunVisitor::join(Path& path, const Path& folder, const char* name) {
  const int length = std::snprintf(path.data(), path.size(), "%s/%s", folder.data(), name);
  if (std::cmp_greater_equal(length, path.size())) path[0] = '\0';
  return path;
}

bool RunVisitor::is_from_this_host(const Path& path) {
  return shares_locks_with(file_name_of(path.data()), {});
}

void RunVisitor::compact(const char* run, bool only_this_host, Deadline deadline) {
  constexpr uint64_t kLongestStartSeconds = 3600;
  constexpr std::string_view kUnfinished = ".gpushim.new";
  std::optional<FolderLock> lock;
  const auto is_wanted = [&](const Path& path) {
    return (!only_this_host || is_from_this_host(path)) &&
           facts_of(path).bytes >= format::kMinTraceSize;
  };
  each_file(run, "", [&](const Path& path) {
    const std::string_view name = path.data();
    if (name.ends_with(format::kExtension) && is_wanted(path)) {
      if (!lock) lock.emplace(run_.data(), 0);
      if (!lock->is_held()) return false;
      StoredTrace(path, scratch_).compact();
    } else if (name.ends_with(kUnfinished) && is_wanted(path) &&
               seconds_since(facts_of(path).modified_unix_ns) > kLongestStartSeconds &&
               !StoredTrace(path, scratch_).is_valid()) {
      remove_file(path);
    }
    return std::chrono::steady_clock::now() < deadline;
  });
}

}  // namespace gpushim::common
