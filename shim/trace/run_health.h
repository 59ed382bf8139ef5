// Whether a run went well, so that its traces may make room for new ones.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "shim/format/process.h"
#include "shim/format/windows.h"

namespace gpushim::trace {

// Show it each of the run's traces, and then ask about each.
class RunHealth {
 public:
  static bool is_faultless(const format::FileHeader& header) {
    return header.magic == format::kMagic && header.version == format::kVersion &&
           header.sections[static_cast<size_t>(format::Section::kFaults)].count == 0;
  }

  void show(const format::ProcessRecord& process) {
    if (process.ending == format::Ending::kExited && process.ending_code == 0 &&
        parent_count_ < parents_.size()) {
      parents_[parent_count_++] = process.pid;
    }
  }

  // A live process has no ending either, so `is_gone` must be sure.
  bool ended_well(const format::ProcessRecord& process, bool is_gone) const {
    const uint32_t code = process.ending_code;
    // A pool ends its workers with a signal.
    const bool may_be_dismissed =
        std::ranges::count(std::span(parents_).first(parent_count_), process.parent_pid) != 0;
    switch (process.ending) {
      case format::Ending::kReplaced:
        return true;
      case format::Ending::kExited:
        return code == 0 || code == 128 + kInterrupt || code == format::kWindowsControlC;
      case format::Ending::kSignalled:
        return code == kInterrupt || (code == kTerminate && may_be_dismissed);
      default:
        return is_gone && may_be_dismissed;
    }
  }

  // Of a process that is gone: it did not crash, or give a status of failure.
  static bool ended_quietly(const format::ProcessRecord& process) {
    const uint32_t code = process.ending_code;
    return code == (process.ending == format::Ending::kSignalled ? kTerminate : 0);
  }

 private:
  static constexpr uint32_t kInterrupt = 2;
  static constexpr uint32_t kTerminate = 15;

  std::array<uint32_t, 256> parents_{};
  size_t parent_count_ = 0;
};

}  // namespace gpushim::trace
