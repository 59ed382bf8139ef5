// What a process did over its whole run, and what its threads were doing last.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/facts/ending.h"
#include "tools/symbols/symbols.h"

namespace gpushim {

// Entered and never left.
struct CallInFlight {
  std::string call;
  uint32_t thread = 0;
  // Up to the present, or to the process's end. Unknown for calls that record no time.
  std::optional<uint64_t> nanoseconds;
  Stack stack;
  // Zero unless it is the creation of a library's handle.
  format::Time creation_began = 0;

  // It waits for the GPU, so time spent in it says more about the queued work than about the call.
  bool is_wait() const;
};

struct KernelLaunches {
  // Null for graphs, and for kernels with no known name.
  const KernelName* kernel = nullptr;
  bool is_graph = false;
  uint64_t launches = 0;
  // It stands for all the launches whose detail made room for newer work.
  bool is_dropped = false;
};

struct SiteLaunches {
  Stack stack;
  uint64_t launches = 0;
};

struct Activity {
  // By name without _v2 or _ptsz; only those that were made.
  std::map<std::string, uint64_t> calls;
  uint64_t total_calls = 0;
  // That the driver accepted. A graph's launch counts as one.
  uint64_t launches = 0;
  // When the last of those was made; zero if the ring has none.
  format::Time last_launch = 0;
  // Likewise for any call that shows progress, as a free or a wait does not.
  format::Time last_work = 0;
  // Over all threads.
  uint64_t waited_ns = 0;
  // The busiest, most launches first. A last site with a dropped stack has all the others.
  std::vector<KernelLaunches> kernels;
  std::vector<SiteLaunches> sites;
  // Longest first.
  std::vector<CallInFlight> in_flight;
};

inline bool is_launch(format::EventKind kind) {
  return kind == format::EventKind::kLaunch || kind == format::EventKind::kGraphLaunch;
}
inline bool is_work(format::EventKind kind) {
  return kind != format::EventKind::kFree && kind != format::EventKind::kSynchronize;
}

Activity find_activity(const Trace& trace, TraceSymbols& symbols, const Ending& ending);

}  // namespace gpushim
