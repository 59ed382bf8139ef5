// The work that was not seen to finish: after a fault, the suspects.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/symbols/symbols.h"

namespace gpushim {

// An operation, or a node of a launched graph.
struct Suspect {
  // kGraphLaunch only for a graph whose nodes are unknown.
  format::EventKind kind{};
  // Null unless it is a kernel with a known name.
  const KernelName* kernel = nullptr;
  // Its name, or its nodes, made room for newer work.
  bool is_dropped = false;
  std::string call;
  format::Shape shape{};
  uint64_t bytes = 0;
  // A serial number; 0 if unknown.
  uint64_t stream = 0;
  uint32_t thread = 0;
  format::Time time = 0;
  // For a graph's node, where it was captured or added.
  Stack stack;
  std::optional<Stack> graph_launch;
  // More than 1 where identical operations were folded.
  uint64_t count = 1;

  bool is_first_launch = false;
  // Nonzero if its grid was the kernel's largest yet: the most blocks before that.
  uint64_t previous_largest_grid = 0;
  // The call had not returned.
  bool is_in_flight = false;
  // The call itself returned the fault.
  bool returned_fault = false;

  // The kernel's short name, or else what kind of work it is.
  std::string label() const;
  std::vector<std::string> oddities() const;
};

struct Window {
  // Oldest first.
  std::vector<Suspect> suspects;
  // Unfinished too, but on contexts other than the one that broke.
  uint64_t on_other_contexts = 0;
  // Launches in the ring that are proven to have finished.
  uint64_t finished_launches = 0;
  // Part of it went unrecorded or was overwritten, so the culprit may be missing.
  bool is_incomplete = false;
  // Markers told how far a stream had come.
  bool used_markers = false;

  uint64_t operations() const;
};

// Above this many, identical operations are folded into one Suspect.
inline constexpr uint64_t kMaxUnfoldedSuspects = 256;

// On the context that broke; with no fault, on all that still exist.
Window find_window(const Trace& trace, TraceSymbols& symbols, const format::FaultRecord* fault);
// The events that it makes the suspects of the trace's fault from, oldest first.
std::vector<const format::EventRecord*> window_events(const Trace& trace);

}  // namespace gpushim
