#include "tools/output/view/live.h"

#include <set>
#include <tuple>

#include "tools/base/words.h"
#include "tools/diagnosis/hang/wording.h"
#include "tools/diagnosis/job/groups.h"
#include "tools/output/view/ranges.h"

namespace gpushim::view {
namespace {

struct Fold {
  std::vector<const Process*> members;
  std::set<uint64_t> launches, rates, collectives, bytes;
  uint64_t capacity = 0;
  uint64_t silence = UINT64_MAX;
};

bool is_working(const Process& process) {
  return process.ending.is_running() && !process.has_fault() &&
         process.position.silent_ns() < 2 * kOneSecond;
}

std::string doing(const Process& process) {
  if (!process.ending.is_running()) return process.ending.text();
  if (process.has_fault()) return "failed";
  return is_working(process) ? "working" : doing_text(process);
}

void add_memory(const Process& process, Fold& fold) {
  uint64_t bytes = 0;
  uint64_t capacity = 0;
  for (const DeviceMemory& device : process.memory.devices) {
    bytes = saturating_add(bytes, device.live_bytes);
    if (device.peak_bytes != 0) capacity = saturating_add(capacity, device.total_bytes);
  }
  fold.bytes.insert(bytes);
  fold.capacity = std::max(fold.capacity, capacity);
}

}  // namespace

bool has_later_attempt(const Report& report) {
  return !report.subject().ending.is_running() &&
         std::ranges::any_of(report.processes, [](const Diagnosis& each) {
           return each.role == Role::kOtherStart && each.process.ending.is_running();
         });
}

std::vector<LiveRow> LiveTable::rows(const Report& report, size_t most) {
  std::vector<const Diagnosis*> shown;
  const bool has_ranks = std::ranges::any_of(
      report.processes, [](const Diagnosis& each) { return each.process.rank.has_value(); });
  for (const Diagnosis& each : report.processes) {
    // A launcher, or a data loader's worker, is of interest only once it is the cause.
    const bool works = has_ranks ? each.process.rank.has_value() : !each.process.is_idle();
    if ((works || each.role == Role::kFirst) && each.role != Role::kOtherStart)
      shown.push_back(&each);
  }
  if (shown.empty()) shown.push_back(&report.processes[report.subject_index]);
  const bool is_folded = shown.size() > most;
  const bool has_culprit =
      !report.verdict.is_healthy() && (!report.stall || report.stall->has_odd_rank);
  std::map<std::tuple<bool, size_t, bool, std::string, std::string>, Fold> folds;
  std::map<std::string, Reading> readings;
  for (size_t index = 0; index < shown.size(); ++index) {
    const Process& process = shown[index]->process;
    const bool is_running = process.ending.is_running();
    // Ranks that work are at as many lines as a step has.
    const bool has_place = is_running && !(is_folded && is_working(process));
    const bool is_at_fault = has_culprit && shown[index]->role <= Role::kSame;
    Fold& fold = folds[{!is_at_fault, is_folded ? 0 : index, !process.rank, doing(process),
                        has_place ? process.place(process.position.stack) : ""}];
    fold.members.push_back(&process);
    fold.launches.insert(process.activity.launches);
    if (process.job.collectives.value_or(0) != 0)
      fold.collectives.insert(process.job.collectives.value_or(0));
    if (!is_running) continue;
    add_memory(process, fold);
    if (!is_working(process)) fold.silence = std::min(fold.silence, process.position.silent_ns());
    const Reading now =
        readings[process.trace_path] = {process.ending.time, process.activity.launches};
    if (const auto last = last_.find(process.trace_path); last != last_.end()) {
      const uint64_t milliseconds = elapsed(last->second.time, now.time) / 1'000'000 + 1;
      fold.rates.insert(saturating_sub(now.launches, last->second.launches) * 1000 / milliseconds);
    }
  }
  last_ = std::move(readings);

  std::vector<LiveRow> rows;
  for (const auto& [key, fold] : folds) {
    const auto& [is_innocent, index, has_no_rank, deed, place] = key;
    rows.push_back({labelled(fold.members, 2), range_text(fold.launches, number_text),
                    range_text(fold.rates, number_text), range_text(fold.collectives, number_text),
                    range_text(fold.bytes, bytes_text) +
                        (fold.capacity != 0 ? " of " + bytes_text(fold.capacity) : ""),
                    fold.silence != UINT64_MAX
                        ? fmt::format("{}, {}", deed, duration_text(fold.silence))
                        : agreeing(deed, fold.members.size()),
                    place, !is_innocent});
  }
  return rows;
}

}  // namespace gpushim::view
