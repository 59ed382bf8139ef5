// Keeps traces from filling a disk, as docs/reference/settings.md says. What cannot be read stays.
#pragma once

#include <span>

#include "shim/common/storage/dropped_runs.h"
#include "shim/common/storage/run_health.h"
#include "shim/common/storage/run_visitor.h"

namespace gpushim::common {

inline constexpr uint64_t kDefaultFolderBudget = uint64_t{1} << 30;

// What has been dropped of a run's own traces.
struct Thinning {
  bool healthy;
  bool repeats;
};

// It starts as all zero bytes, and is too large for a stack.
class Tidier {
 public:
  // Nothing is dropped unless `has_budget`.
  void open(std::string_view root, bool has_budget);

  // As a process of the run begins a trace. It delays the job only briefly.
  Thinning make_room(const char* own_run, uint64_t incoming_bytes);

  void compact_runs(RunVisitor::Deadline deadline);
  void compact_run(const char* run);
  void keep_budget(const char* own_run, uint64_t incoming_bytes);

 private:
  // In the order that they are dropped.
  enum class Worth : uint8_t { kUnknown, kHealthy, kSurvivedErrors, kFailed, kLive, kDropped };

  struct Run {
    std::array<char, 256> name;
    uint64_t bytes;
    uint64_t last_written;
    uint64_t signature;
    Worth worth;
  };

  struct FailedProcess {
    uint64_t started;
    uint64_t signature;
  };

  std::span<Run> list_runs(const char* own_run);
  Worth judge(Run& run);
  bool drop(Run& run);
  void drop_repeats(std::span<Run> runs);
  void save_tally();
  Thinning thin(const char* run);
  static bool is_repeat(const StoredTrace& trace, std::span<const FailedProcess> failed);

  RunVisitor visitor_;
  bool has_budget_;
  uint64_t total_;
  uint64_t own_bytes_;
  RunHealth health_;
  DroppedRuns tally_;
  std::array<Run, 4096> runs_;
  std::array<FailedProcess, 4096> failed_;
};

}  // namespace gpushim::common
