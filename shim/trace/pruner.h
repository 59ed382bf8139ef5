// Keeps the default folder from filling a home. Whatever cannot be read or removed stays.
#pragma once

#include "shim/trace/run_health.h"

namespace gpushim::trace {

inline constexpr uint64_t kDefaultFolderBudget = uint64_t{1} << 30;
// Of one run's traces on one host. At the default size they fill the budget.
inline constexpr size_t kMaxSpentTraces = 64;

// `Folder` is a platform's view of the default folder. Its `all_runs(visit)` gives names and its
// `all_traces(run, visit)` gives files, until `visit` returns false.
//
// This is too large for the stack of the thread that happens to make the first call, so it starts
// as pages of zeroes.
template <typename Folder>
class Pruner {
 public:
  using Letter = typename Folder::Letter;
  using File = typename Folder::File;

  Folder& folder() { return folder_; }

  // Returns true if it has dropped traces of `own_run` itself.
  bool make_room(const Letter* own_run, uint64_t incoming_bytes) {
    size_t traces = 0;
    size_t from_this_host = 0;
    folder_.all_traces(own_run, [&](File& file) {
      ++traces;
      from_this_host += file.is_from_this_host() ? 1 : 0;
      return true;
    });
    // Once a run: a thousand ranks must not each search a networked home.
    if (traces == 0) drop_old_runs(incoming_bytes);
    return from_this_host >= kMaxSpentTraces && drop_spent_traces(own_run);
  }

 private:
  struct Run {
    std::array<Letter, Folder::kLongestName + 1> name;
    uint64_t bytes;
    uint64_t last_written;
  };

  std::span<Run> list_runs() {
    size_t count = 0;
    folder_.all_runs([&](std::basic_string_view<Letter> name) {
      name.copy(runs_[count++].name.data(), Folder::kLongestName);
      return count < runs_.size();
    });
    const std::span<Run> runs(runs_.data(), count);
    for (Run& run : runs) {
      folder_.all_traces(run.name.data(), [&](File& file) {
        const auto [bytes, last_written] = file.size_and_time();
        run.bytes += bytes;
        run.last_written = std::max(run.last_written, last_written);
        return true;
      });
    }
    return runs;
  }

  void drop_old_runs(uint64_t total) {
    const std::span<Run> runs = list_runs();
    for (const Run& run : runs) total += run.bytes;
    std::ranges::sort(runs, {}, &Run::last_written);
    for (const Run& run : runs) {
      if (total <= kDefaultFolderBudget) break;
      if (run.bytes != 0 && drop_if_healthy(run.name.data())) total -= run.bytes;
    }
  }

  // Into `header_` and `process_`. False unless it is a trace with no fault in it.
  bool read(File& file) {
    process_ = {};
    if (!file.read(0, &header_, sizeof header_) || !RunHealth::is_faultless(header_)) return false;
    const format::SectionHeader& process = section(format::Section::kProcess);
    return file.read(process.offset, &process_,
                     std::min<size_t>(process.record_size, sizeof process_));
  }

  const format::SectionHeader& section(format::Section which) const {
    return header_.sections[static_cast<size_t>(which)];
  }

  bool drop_if_healthy(const Letter* run) {
    health_ = {};
    const auto show = [&](File& file) {
      if (!read(file)) return false;
      health_.show(process_);
      return true;
    };
    const auto check = [&](File& file) {
      const bool is_gone = file.is_writer_gone();
      return read(file) && health_.ended_well(process_, is_gone);
    };
    // Each is checked again, since a new process may have joined the run meanwhile.
    const auto drop = [&](File& file) { return check(file) && file.remove(); };
    if (!folder_.all_traces(run, show) || !folder_.all_traces(run, check) ||
        !folder_.all_traces(run, drop)) {
      return false;
    }
    folder_.remove_run(run);
    return true;
  }

  enum Use { kNeeded, kIdle, kFinished, kUses };

  Use use_of(File& file) {
    if (!file.is_writer_gone() || !read(file)) return kNeeded;
    if (section(format::Section::kContexts).count == 0 && RunHealth::ended_quietly(process_)) {
      return kIdle;
    }
    return health_.ended_well(process_, true) ? kFinished : kNeeded;
  }

  // A data loader may start new workers for each epoch, and a sweep a process for each trial. The
  // two kinds are counted apart, so that workers never push out a rank that has left early.
  bool drop_spent_traces(const Letter* run) {
    const auto each_trace = [&](auto visit) {
      folder_.all_traces(run, [&](File& file) {
        if (file.is_from_this_host()) visit(file);
        return true;
      });
    };
    each_trace([&](File& file) {
      if (read(file)) health_.show(process_);
    });
    std::array<size_t, kUses> counts{};
    each_trace([&](File& file) { ++counts[use_of(file)]; });
    const bool drops_finished = counts[kFinished] >= kMaxSpentTraces;
    if (!drops_finished && counts[kIdle] < kMaxSpentTraces) return false;

    bool has_dropped = false;
    each_trace([&](File& file) {
      const Use use = use_of(file);
      if (use == kIdle || (use == kFinished && drops_finished)) has_dropped |= file.remove();
    });
    return has_dropped;
  }

  Folder folder_;
  format::FileHeader header_;
  format::ProcessRecord process_;
  RunHealth health_;
  // This also bounds how long a job's start is delayed.
  std::array<Run, 4096> runs_;
};

}  // namespace gpushim::trace
