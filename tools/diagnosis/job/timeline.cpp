#include "tools/diagnosis/job/timeline.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

namespace gpushim {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
// Ranks start within this of each other, unless a clock is wrong or they waited for resources.
constexpr int64_t kUsualStartSpread = 30 * kSecond;

// A damaged trace can hold any time, and differences of these must not overflow.
int64_t calendar(const Process& process, format::Time time) {
  return static_cast<int64_t>(std::min(process.unix_ns(time), uint64_t{1} << 61));
}

struct Span {
  int64_t begin = INT64_MAX;
  int64_t end = 0;

  void cover(const Process& process) {
    begin = std::min(begin, calendar(process, process.began));
    end = std::max(end, calendar(process, process.ending.time));
  }
};

// A host that merely started late still ends with the others.
bool is_shifted(const Span& span, const Span& reference) {
  const int64_t at_begin = span.begin - reference.begin;
  const int64_t at_end = span.end - reference.end;
  if (std::abs(at_begin) < kUsualStartSpread) return false;
  const bool never_met = span.begin > reference.end || span.end < reference.begin;
  return never_met || std::abs(at_begin - at_end) < std::abs(at_begin) / 2;
}

}  // namespace

Timeline::Timeline(const std::vector<Diagnosis>& processes) {
  find_starts(processes);
  // A later start may have run on other hosts, which would look like a wrong clock.
  const auto has_rank = [&](const std::vector<size_t>& start) {
    return std::any_of(start.begin(), start.end(),
                       [&](size_t index) { return processes[index].process.rank.has_value(); });
  };
  if (std::count_if(starts_.begin(), starts_.end(), has_rank) == 1) find_clock_errors(processes);
}

// The job has been started again when a rank begins whose earlier processes have all ended, or
// when a command does, as in a preloaded shell or a scheduler's script.
void Timeline::find_starts(const std::vector<Diagnosis>& processes) {
  std::vector<size_t> order(processes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto began = [&](size_t index) {
    return calendar(processes[index].process, processes[index].process.began);
  };
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return began(a) < began(b); });
  struct Holder {
    int64_t ended;
    uint32_t pid;
  };
  std::map<uint32_t, Holder> holders;
  std::map<std::string_view, std::set<uint32_t>> pids_by_host;
  int64_t all_ended = 0;
  starts_.emplace_back();
  for (const size_t index : order) {
    const Process& process = processes[index].process;
    // The first process of a host may only seem late, by a wrong clock.
    std::set<uint32_t>& pids = pids_by_host[process.host];
    if (!process.rank && !pids.empty() && all_ended < began(index) && !pids.contains(process.pid) &&
        !pids.contains(process.parent_pid)) {
      starts_.emplace_back();
      holders.clear();
    }
    pids.insert(process.pid);
    all_ended = std::max(all_ended, calendar(process, process.ending.time));
    if (process.rank) {
      const auto holder = holders.find(*process.rank);
      // A process that vanished may have lived on, and one that called exec has.
      const bool is_restart = holder != holders.end() && holder->second.ended < began(index) &&
                              holder->second.pid != process.pid &&
                              holder->second.pid != process.parent_pid;
      if (is_restart) {
        starts_.emplace_back();
        holders.clear();
      }
      Holder& latest = holders.try_emplace(*process.rank, Holder{0, process.pid}).first->second;
      latest.ended = std::max(latest.ended, calendar(process, process.ending.time));
    }
    starts_.back().push_back(index);
  }
  for (std::vector<size_t>& start : starts_) std::sort(start.begin(), start.end());
}

void Timeline::find_clock_errors(const std::vector<Diagnosis>& processes) {
  std::map<std::string, Span> spans;
  for (const Diagnosis& each : processes) {
    if (each.process.rank) spans[each.process.host].cover(each.process);
  }
  if (spans.empty()) return;
  // The host in the middle is believed; of two, the one with the lowest rank.
  std::vector<Span> by_begin;
  by_begin.reserve(spans.size());
  for (const auto& [host, span] : spans) by_begin.push_back(span);
  std::sort(by_begin.begin(), by_begin.end(),
            [](const Span& a, const Span& b) { return a.begin < b.begin; });
  const auto lowest = std::find_if(processes.begin(), processes.end(),
                                   [](const Diagnosis& each) { return each.process.rank; });
  const Span reference =
      spans.size() > 2 ? by_begin[by_begin.size() / 2] : spans[lowest->process.host];
  for (const auto& [host, span] : spans) {
    if (is_shifted(span, reference)) clock_errors_[host] = span.begin - reference.begin;
  }
}

int64_t Timeline::when(const Process& process, format::Time time) const {
  const auto error = clock_errors_.find(process.host);
  return calendar(process, time) - (error != clock_errors_.end() ? error->second : 0);
}

bool Timeline::is_surely_before(const Process& one, format::Time its_time, const Process& other,
                                format::Time others_time) const {
  const int64_t lead = when(other, others_time) - when(one, its_time);
  if (one.host == other.host) return lead > 0;
  // Either the clocks agree or the ranks began together, and it must hold both ways.
  const int64_t head_start = when(other, other.began) - when(one, one.began);
  return lead > kSecond && lead - head_start > kSecond;
}

}  // namespace gpushim
