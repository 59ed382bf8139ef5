#include "tools/output/view/stall.h"

#include <map>
#include <tuple>

#include "tools/base/words.h"
#include "tools/diagnosis/hang/meetings.h"
#include "tools/diagnosis/hang/wording.h"
#include "tools/diagnosis/job/groups.h"

namespace gpushim::view {
namespace {

constexpr uint64_t kColumns = 8;

bool is_odd(const Report& report, const Diagnosis& each) {
  return report.stall && report.stall->has_odd_rank && each.role <= Role::kSame;
}

// Without ranks, the subject's fellow workers.
std::vector<const Diagnosis*> peers_of(const Report& report) {
  const Process& subject = report.subject();
  const bool has_ranks = std::ranges::any_of(report.processes, [](const Diagnosis& each) {
    return each.role != Role::kOtherStart && each.process.rank;
  });
  std::vector<const Diagnosis*> peers;
  for (const Diagnosis& each : report.processes) {
    const Process& process = each.process;
    const bool is_fellow =
        report.stall && !process.is_idle() && process.parent_pid == subject.parent_pid;
    if (each.role != Role::kOtherStart && (has_ranks ? process.rank.has_value() : is_fellow))
      peers.push_back(&each);
  }
  return peers;
}

std::string silence_text(const Peers& members) {
  const auto silence = [](const Process* each) { return each->position.silent_ns(); };
  const std::string shortest = duration_text(silence(std::ranges::min(members, {}, silence)));
  const std::string longest = duration_text(silence(std::ranges::max(members, {}, silence)));
  return "no GPU work for " + (shortest == longest ? longest : shortest + " to " + longest);
}

Ledgers::Cell cell_of(const Process& process, const Collective& call, const Collective* usual) {
  const bool differs = usual != nullptr && signature(call) != signature(*usual);
  return {differs            ? "differs"
          : call.is_finished ? "finished"
                             : "unfinished",
          std::string(call.name()),
          call.text().substr(std::min(call.name().size() + 4, call.text().size())),
          process.place(call.stack)};
}

const Collective* find_call(const Process& process, uint64_t key, uint64_t number) {
  const std::vector<Collective>& calls = process.ledger.calls;
  const auto found = std::ranges::find_if(calls, [&](const Collective& each) {
    return each.number == number && !each.is_point_to_point() &&
           process.ledger.communicator(each.communicator)->key == key;
  });
  return found != calls.end() ? &*found : nullptr;
}

// One communicator's, up to the one that holds the ranks up. Empty for a rank outside it.
std::vector<Ledgers::Cell> numbered_cells(const Process& process, const Process& usual,
                                          const Stall& stall) {
  const auto& communicators = process.ledger.communicators;
  const auto own = std::ranges::find(communicators, stall.communicator, &Communicator::key);
  std::vector<Ledgers::Cell> cells;
  if (own == communicators.end()) return cells;
  for (uint64_t number = saturating_sub(stall.number, kColumns - 1);
       number <= stall.number && cells.size() < kColumns; ++number) {
    const Collective* call = find_call(process, stall.communicator, number);
    if (call != nullptr) {
      cells.push_back(cell_of(process, *call, find_call(usual, stall.communicator, number)));
    } else {
      cells.push_back({own->collectives < number ? "missing" : "", "", "", ""});
    }
  }
  return cells;
}

// The rank's own, whatever their communicators, around the first that is not seen to finish.
std::vector<Ledgers::Cell> latest_cells(const Process& process) {
  const std::vector<Collective>& calls = process.ledger.calls;
  const size_t unfinished =
      std::ranges::find(calls, false, &Collective::is_finished) - calls.begin();
  const size_t end = std::min(calls.size(), unfinished + kColumns / 2);
  std::vector<Ledgers::Cell> cells(saturating_sub(kColumns, end));
  for (size_t index = saturating_sub(end, kColumns); index < end; ++index) {
    cells.push_back(cell_of(process, calls[index], nullptr));
  }
  return calls.empty() ? std::vector<Ledgers::Cell>{} : cells;
}

}  // namespace

std::vector<StallGroup> stall(const Report& report, bool full) {
  const std::vector<const Diagnosis*> peers = peers_of(report);
  const auto is_running = [](const Diagnosis* each) { return each->process.ending.is_running(); };
  if (peers.size() < 2 || (!report.stall && !std::ranges::all_of(peers, is_running))) return {};
  std::map<std::tuple<bool, std::string, std::string, bool>, Peers> folded;
  for (const Diagnosis* each : peers) {
    const Process& process = each->process;
    const Position& position = process.position;
    const bool is_at_work =
        position.silent_ns() < kOneSecond && !is_odd(report, *each) && !report.stall;
    const bool has_left = process.ending.is_success();
    folded[{!is_odd(report, *each),
            has_left     ? process.ending.text()
            : is_at_work ? "working"
                         : doing_text(process),
            is_at_work || has_left ? "" : process.place(position.stack),
            position.is_exact() || is_at_work}]
        .push_back(&process);
  }
  std::vector<StallGroup> groups;
  for (const auto& [key, members] : folded) {
    const auto& [is_usual, doing, place, is_exact] = key;
    const Process& first = *members[0];
    StallGroup group = {labelled(members, full ? SIZE_MAX : 4), doing, "", !is_usual, {}, "", {}};
    if (first.position.silent_ns() >= kOneSecond && !first.ending.is_success())
      group.silence = silence_text(members);
    if (!place.empty()) {
      group.stack = first.position.stack;
      for (const Line& line : own_lines(first, group.stack, 1)) group.line = line;
      if (!is_exact) group.caveat = "its last CUDA call; it may be further on";
    }
    groups.push_back(std::move(group));
  }
  return groups;
}

Ledgers ledgers(const Report& report, size_t most_rows) {
  Ledgers found;
  if (!report.stall) return found;
  const Stall& stall = *report.stall;
  const std::vector<const Diagnosis*> peers = peers_of(report);
  const auto usual = std::ranges::find_if(peers, [&](const Diagnosis* each) {
    return !is_odd(report, *each) &&
           find_call(each->process, stall.communicator, stall.number) != nullptr;
  });
  const bool is_numbered = stall.number != 0 && usual != peers.end();
  std::map<std::pair<bool, std::string>, std::pair<Peers, std::vector<Ledgers::Cell>>> folded;
  for (const Diagnosis* each : peers) {
    const auto cells = is_numbered ? numbered_cells(each->process, (*usual)->process, stall)
                                   : latest_cells(each->process);
    if (cells.empty()) continue;
    std::string key;
    for (const auto& [state, label, size, place] : cells)
      key += joined({state, label, size, place, ""}, "\n");
    auto& row = folded[{!is_odd(report, *each), key}];
    row.first.push_back(&each->process);
    row.second = cells;
  }
  for (const auto& [key, row] : folded) {
    if (found.rows.size() < most_rows)
      found.rows.push_back({labelled(row.first), !key.first, row.second});
  }
  found.left_out = folded.size() - found.rows.size();
  found.caption = is_numbered ? "The process group's collectives, numbered in the order of the "
                                "calls. Every rank must make the same call in each column."
                              : "Each rank's last NCCL calls, oldest first.";
  for (size_t column = 0; is_numbered && !found.rows.empty() && column < found.rows[0].cells.size();
       ++column) {
    found.columns.push_back(number_text(saturating_sub(stall.number, kColumns - 1) + column));
  }
  return found;
}

}  // namespace gpushim::view
