// The events that a trace's ring still holds, for drawing and for export.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/symbols/symbols.h"

namespace gpushim {

enum class Fate {
  // The call returned, and the work that it queued, if any, is proven to have finished.
  kFinished,
  // Nothing says whether it did.
  kUnconfirmed,
  // Unconfirmed, and it may have caused the fault.
  kSuspect,
  // The call returned an error.
  kFailed,
};

const char* fate_name(Fate fate);

// Such as "graph-launch". Empty for a kind that is newer than this reader.
const char* event_kind_name(format::EventKind kind);

struct TimelineEvent {
  const format::EventRecord* record;
  Fate fate;

  // Null unless it launched a kernel with a known name.
  const KernelName* kernel(TraceSymbols& symbols) const;
  // The kernel's short name, or else the call's.
  std::string label(const Trace& trace, TraceSymbols& symbols) const;
  Stack stack(TraceSymbols& symbols) const;
  // What it copied, filled, allocated or freed; otherwise 0.
  uint64_t bytes() const;
  // How long the host spent in a wait or a module's load; otherwise 0. No GPU time is recorded.
  uint64_t nanoseconds() const;
};

// In the order that the calls were made.
std::vector<TimelineEvent> find_timeline(const Trace& trace);

// "GPU 0, stream 3".
std::string stream_title(const Trace& trace, const format::EventRecord& event);

}  // namespace gpushim
