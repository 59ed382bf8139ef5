#include "tools/facts/signals.h"

#include <algorithm>

#include "tools/base/words.h"

namespace gpushim {

std::vector<SignalEvent> find_signals(const Trace& trace, TraceSymbols& symbols) {
  constexpr auto kReceived = format::SignalEvent::kReceived;
  constexpr size_t kMaxRecords = 256;
  std::vector<SignalEvent> found;
  for (const format::SignalRecord& each : trace.signals) {
    if (each.event == format::SignalEvent{} || found.size() == kMaxRecords) continue;
    found.push_back({each.event, each.number, each.time, each.pid, up_to_zero(each.name),
                     symbols.stack(each.stacks)});
  }
  for (const format::SentSignal& sent : trace.process.sent_signals) {
    const auto sender = static_cast<int32_t>(sent.sender);
    const auto is_same = [&](const SignalEvent& each) {
      return each.kind == kReceived && each.pid == sender && each.number == sent.signal;
    };
    if (sent.time == 0) continue;
    if (std::ranges::none_of(found, is_same)) {
      found.push_back({kReceived, sent.signal, sent.time, sender, "", {}});
    }
    for (SignalEvent& each : found) {
      if (each.kind != kReceived || each.pid != sender) continue;
      each.name = up_to_zero(sent.sender_name);
      // `gpushim run` only passes on what comes from outside.
      each.is_from_job = each.name != "gpushim";
    }
  }
  std::ranges::stable_sort(found, {}, &SignalEvent::time);
  return found;
}

}  // namespace gpushim
