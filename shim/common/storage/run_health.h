// Whether a run's processes went well, so that their traces may make room for new ones.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "shim/common/storage/stored_trace.h"
#include "shim/format/windows.h"

namespace gpushim::common {

// Show it each of the run's traces, and then ask about each that is finished.
class RunHealth {
 public:
  void show(const format::ProcessRecord& process) {
    if (process.ending == format::Ending::kExited && process.ending_code == 0 &&
        parent_count_ < parents_.size()) {
      parents_[parent_count_++] = process.pid;
    }
  }

  bool ended_well(const StoredTrace& trace) const {
    const format::ProcessRecord& process = trace.process();
    if (trace.count_of(format::Section::kFaults) != 0 || process.memory_kills != 0) return false;
    // It may have caught the error, and never have got over it.
    if (trace.count_of(format::Section::kErrors) != 0 &&
        trace.count_of(format::Section::kExceptions) != 0) {
      return false;
    }
    const uint32_t code = process.ending_code;
    // A pool ends its workers with a signal, whatever they have met.
    const bool may_be_dismissed =
        trace.count_of(format::Section::kErrors) == 0 &&
        std::ranges::count(std::span(parents_).first(parent_count_), process.parent_pid) != 0;
    switch (process.ending) {
      case format::Ending::kReplaced:
        return true;
      case format::Ending::kExited:
        return code == 0 || code == 128 + kInterrupt || code == format::kWindowsControlC;
      case format::Ending::kSignalled:
        return code == kInterrupt || (code == kTerminate && may_be_dismissed);
      default:
        return may_be_dismissed;
    }
  }

  // It never made a context, and did not crash or give a status of failure.
  static bool was_idle(const StoredTrace& trace) {
    const format::ProcessRecord& process = trace.process();
    const uint32_t code = process.ending_code;
    return trace.count_of(format::Section::kContexts) == 0 &&
           trace.count_of(format::Section::kFaults) == 0 &&
           code == (process.ending == format::Ending::kSignalled ? kTerminate : 0);
  }

 private:
  static constexpr uint32_t kInterrupt = 2;
  static constexpr uint32_t kTerminate = 15;

  std::array<uint32_t, 256> parents_{};
  size_t parent_count_ = 0;
};

}  // namespace gpushim::common
