#include "tools/diagnosis/job/relatives.h"

#include <algorithm>
#include <set>

namespace gpushim {
namespace {

using Kind = format::SignalEvent;
using Key = std::pair<std::string, int64_t>;

// Programs run helpers that fail, and mean to.
bool may_matter(const Process& parent, const SignalEvent& child) {
  Ending ending;
  ending.kind = Ending::Kind::kSignalled;
  ending.code = child.number;
  const bool was_killed = child.kind == Kind::kChildKilled;
  if (was_killed && child.number == kKillSignal) return true;
  if (!parent.ending.failed() || !parent.ending.came_soon_after(child.time)) return false;
  if (was_killed) return ending.crashed() || ending.killed();
  // A launcher stops the other ranks at once.
  return parent.is_idle() && std::ranges::any_of(parent.signals, [&](const SignalEvent& sent) {
           return sent.kind == Kind::kSent && sent.time - child.time < 5 * kOneSecond;
         });
}

Process child_of(const Process& parent, const SignalEvent& event) {
  Process child;
  child.pid = event.pid;
  child.parent_pid = parent.pid;
  child.host = parent.host;
  child.is_worker = true;
  child.ran_under_gpushim = parent.ran_under_gpushim;
  child.parent_arguments =
      parent.parent_arguments.empty() ? parent.arguments : parent.parent_arguments;
  child.directory = parent.directory;
  child.began = parent.began;
  child.began_unix_ns = parent.began_unix_ns + 1;
  child.ending.kind =
      event.kind == Kind::kChildKilled ? Ending::Kind::kSignalled : Ending::Kind::kExited;
  child.ending.code = event.number;
  child.ending.time = event.time;
  child.ending.was_collected = true;
  child.memory_kills = event.number == kKillSignal ? parent.memory_kills : 0;
  return child;
}

}  // namespace

void add_untraced_children(std::vector<Process>& processes) {
  std::set<Key> accounted_for;
  // By host, when each signal was sent to a group.
  std::set<Key> sent_to_groups;
  for (const Process& each : processes) {
    accounted_for.emplace(each.host, each.pid);
    for (const SignalEvent& event : each.signals) {
      if (event.kind != Kind::kSent) continue;
      accounted_for.emplace(each.host, event.pid);
      if (event.pid < 0) sent_to_groups.emplace(each.host, event.time / kOneSecond);
    }
  }
  std::vector<Process> children;
  for (const Process& parent : processes) {
    for (const SignalEvent& event : parent.signals) {
      const auto second = static_cast<int64_t>(event.time / kOneSecond);
      const bool was_in_group = sent_to_groups.lower_bound({parent.host, second - 10}) !=
                                sent_to_groups.upper_bound({parent.host, second});
      if (event.kind >= Kind::kChildKilled && !was_in_group && may_matter(parent, event) &&
          accounted_for.emplace(parent.host, event.pid).second) {
        children.push_back(child_of(parent, event));
      }
    }
  }
  std::ranges::move(children, std::back_inserter(processes));
}

std::map<size_t, format::Time> find_passed_on(const std::vector<Process>& processes) {
  constexpr size_t kMaxCompared = 64;
  std::vector<const Process*> failed;
  for (const Process& each : processes) {
    if (!each.ending.exceptions.empty()) failed.push_back(&each);
  }
  std::map<size_t, format::Time> found;
  for (const Process& worker : processes) {
    if (!worker.ending.exceptions.empty() || worker.caught.empty()) continue;
    // Ray's driver is no parent of its workers. Ranks fail alike without telling each other.
    size_t compared = 0;
    for (const Process* other : failed) {
      const bool is_parent = other->pid == worker.parent_pid && other->host == worker.host;
      if (!is_parent && (other->rank || ++compared > kMaxCompared)) continue;
      for (const Caught& each : worker.caught) {
        const bool came_before =
            other->host != worker.host ||
            (!each.first.empty() && each.first[0].time < other->ending.failed_at());
        if (each.sighting != format::Sighting::kThrown && came_before &&
            (other->ending.exceptions.passes_on(each.latest[0]) ||
             (!each.first.empty() && other->ending.exceptions.passes_on(each.first[0])))) {
          found[&worker - processes.data()] = each.last;
        }
      }
    }
  }
  return found;
}

}  // namespace gpushim
