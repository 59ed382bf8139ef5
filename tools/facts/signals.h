// The signals that a process sent and got, and the children that it saw end badly.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/symbols/symbols.h"

namespace gpushim {

struct SignalEvent {
  format::SignalEvent kind{};
  // The signal, or a child's status.
  int32_t number = 0;
  format::Time time = 0;
  // The other process, if that is known. A group is negative.
  int32_t pid = 0;
  std::string name;
  // Where this process was.
  Stack stack;
  // For one that was received.
  bool is_from_job = false;
};

// In order of time. It includes those that cannot be caught, if the job itself sent them.
std::vector<SignalEvent> find_signals(const Trace& trace, TraceSymbols& symbols);

}  // namespace gpushim
