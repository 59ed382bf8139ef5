#include "tools/diagnosis/hang/look_back.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/diagnosis/job/groups.h"

namespace gpushim {
namespace {

// Sizes follow the input, so a line that is known counts for more.
bool is_repeat(const Collective& one, const Collective& other) {
  const bool has_line = one.stack.python != nullptr;
  return one.communicator == other.communicator && one.kind == other.kind &&
         one.peer == other.peer && one.stack == other.stack &&
         (has_line || one.count == other.count);
}

std::string first_sentence(const std::string& text) { return text.substr(0, text.find(". ")); }

std::map<uint64_t, const Collective*> by_number(const Process& process, uint64_t key) {
  std::map<uint64_t, const Collective*> found;
  for (const Collective& call : process.ledger.calls) {
    if (!call.is_point_to_point() && process.ledger.communicator(call.communicator)->key == key) {
      found[call.number] = &call;
    }
  }
  return found;
}

// Collectives of one size pair up whatever their lines, so a skipped one shows only later.
std::string first_difference(const Process& odd, const Process& usual, const Collective& awaited) {
  if (awaited.is_point_to_point()) return {};
  const uint64_t key = usual.ledger.communicator(awaited.communicator)->key;
  auto odds = by_number(odd, key);
  auto usuals = by_number(usual, key);
  const auto differ = [&](uint64_t number) {
    return odds.contains(number) && usuals.contains(number) &&
           odd.place(odds[number]->stack) != usual.place(usuals[number]->stack);
  };
  uint64_t first = awaited.number;
  while (first > 1 && differ(first - 1)) --first;
  // Some programs give each rank a line of its own.
  if (first == awaited.number || first <= 1 || !odds.contains(first - 1) ||
      !usuals.contains(first - 1)) {
    return {};
  }
  return fmt::format(
      "The ranks have been out of sync since collective number {}, which {} called{} and {}{}.",
      number_text(first), names_text({&odd}), odd.at(odds[first]->stack), names_text({&usual}),
      usual.at(usuals[first]->stack));
}

}  // namespace

size_t familiarity(const Process& process, const Collective& call) {
  constexpr size_t kEnough = 64;
  const std::vector<Collective>& calls = process.ledger.calls;
  const size_t end = &call - calls.data();
  size_t longest = 0;
  for (size_t earlier = 0; earlier < end; ++earlier) {
    size_t length = 0;
    while (length <= earlier && length < kEnough &&
           is_repeat(calls[earlier - length], calls[end - length])) {
      ++length;
    }
    longest = std::max(longest, length);
  }
  return longest;
}

std::optional<uint64_t> visits_to(const Process& process, const Stack& stack) {
  const std::string place = process.place(stack);
  if (process.ledger.visits.empty() || place.empty()) return std::nullopt;
  uint64_t total = 0;
  for (const auto& [each, count] : process.ledger.visits) {
    if (process.place(each) == place) total += count;
  }
  return total;
}

std::string own_error(const Process& one, const Process& other) {
  std::pair<format::Time, std::string> latest;
  const auto offer = [&](format::Time time, const std::string& deed) {
    if (time <= one.position.time) latest = std::max(latest, {time, deed});
  };
  for (const Caught& caught : one.caught) {
    const PythonException& exception = caught.latest[0];
    const auto is_shared = [&](const Caught& each) {
      return each.latest[0].type == exception.type &&
             each.latest[0].stack.python == exception.stack.python;
    };
    if (caught.latest.is_about(Topic::kLostPeer) || std::ranges::any_of(other.caught, is_shared) ||
        (caught.sighting == format::Sighting::kThrown &&
         caught.latest.relevance() != Relevance::kStated)) {
      continue;
    }
    offer(caught.last, fmt::format("caught an exception{}: {}", one.at(exception.stack),
                                   first_sentence(exception.headline())));
  }
  for (const Error& error : one.errors) {
    const auto is_shared = [&](const Error& each) {
      return each.call == error.call && each.code == error.code;
    };
    if (error.outcome == Outcome::kHarmless || std::ranges::any_of(other.errors, is_shared))
      continue;
    offer(error.record.time, fmt::format("got an error{}: {}", one.at(error.stack), error.text()));
  }
  for (const NcclError& error : one.ledger.errors) {
    if (std::ranges::count(other.ledger.errors, error.code, &NcclError::code) != 0) continue;
    offer(error.time, fmt::format("got an error{}: {}", one.at(error.stack), error.text()));
  }
  if (latest.second.empty()) return {};
  return fmt::format("Unlike {}, {} into the run {} {}.", names_text({&other}),
                     duration_text(elapsed(one.began, latest.first)), names_text({&one}),
                     latest.second);
}

std::vector<std::string> look_back(const Blockage& blockage) {
  const Process& odd = *blockage.odd[0];
  const Process& usual = *blockage.waiting[0];
  std::vector<std::string> sentences;
  const Stack& line = blockage.awaited != nullptr ? blockage.awaited->stack : usual.position.stack;
  const std::optional<uint64_t> odds = visits_to(odd, line);
  const std::optional<uint64_t> usuals = visits_to(usual, line);
  // One that has yet to arrive is short in any case.
  const bool has_gone_on = blockage.kind != Blockage::Kind::kAbsent || odd.ending.is_success();
  if (odds && usuals && *odds != 0 && *odds < *usuals && has_gone_on) {
    sentences.push_back(fmt::format("{} is {} short: it made {}{}, and {} made {}.",
                                    capitalised(names_text({&odd})),
                                    counted(*usuals - *odds, "collective"), counted(*odds, "call"),
                                    usual.at(line), names_text({&usual}), number_text(*usuals)));
  } else if (blockage.awaited == nullptr && odd.job.collectives && usual.job.collectives &&
             odd.job.collectives != usual.job.collectives) {
    sentences.push_back(fmt::format("{} launched {}, and {} launched {}.",
                                    capitalised(names_text({&odd})),
                                    counted(*odd.job.collectives, "NCCL kernel"),
                                    names_text({&usual}), number_text(*usual.job.collectives)));
  }
  if (blockage.awaited != nullptr)
    sentences.push_back(first_difference(odd, usual, *blockage.awaited));
  sentences.push_back(own_error(odd, usual));
  std::erase(sentences, "");
  return sentences;
}

}  // namespace gpushim
