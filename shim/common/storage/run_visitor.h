// Walks a folder of runs, and compacts their finished traces.
#pragma once

#include <chrono>

#include "shim/common/storage/stored_trace.h"

namespace gpushim::common {

// It starts as all zero bytes, and is too large for a stack.
class RunVisitor {
 public:
  void open(std::string_view root) { root.copy(root_.data(), root_.size() - 1); }
  const Path& root() const { return root_; }
  // Of a name in the root, until the next call.
  const Path& path_of(const char* name) { return join(run_, root_, name); }

  // Both stop when `visit` returns false. This one gives names.
  template <typename Visit>
  void each_run(Visit visit) {
    list_folder(root_, runs_,
                [&](const char* name) { return !is_real_folder(path_of(name)) || visit(name); });
  }

  // This one gives paths, and opens nothing.
  template <typename Visit>
  void each_file(const char* run, std::string_view ending, Visit visit) {
    if (!is_real_folder(path_of(run))) return;
    list_folder(run_, files_, [&](const char* name) {
      return !std::string_view(name).ends_with(ending) || visit(join(file_, run_, name));
    });
  }

  // A file that is no trace is passed over. On Windows, so is a live one, which cannot be opened.
  template <typename Visit>
  void each_trace(const char* run, bool only_this_host, Visit visit) {
    each_file(run, format::kExtension, [&](const Path& path) {
      if (only_this_host && !is_from_this_host(path)) return true;
      StoredTrace trace(path, scratch_);
      if (trace.is_valid()) visit(trace);
      return true;
    });
  }

  static bool is_from_this_host(const Path& path);

  using Deadline = std::chrono::steady_clock::time_point;
  // Also removes what a process that was killed as it began a trace has left.
  void compact(const char* run, bool only_this_host, Deadline deadline);

 private:
  static const Path& join(Path& path, const Path& folder, const char* name);

  Path root_;
  Path run_;
  Path file_;
  Listing runs_;
  Listing files_;
  TraceScratch scratch_;
};

}  // namespace gpushim::common
