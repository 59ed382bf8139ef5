#include "tools/facts/caught.h"

#include <algorithm>
#include <array>

#include "tools/facts/activity.h"
#include "tools/symbols/names.h"

namespace gpushim {
namespace {

using format::Sighting;

// Fewer could be a program that tries two ways, and needs neither.
constexpr uint64_t kFailuresInARow = 3;

std::string type_name(std::string_view recorded, Sighting sighting) {
  constexpr std::string_view kLead = "typeinfo name for ";
  std::string type(recorded.substr(0, 256));
  if (sighting < Sighting::kThrown) return type;
  const std::string name = demangled("_ZTS" + type);
  return name.starts_with(kLead) ? name.substr(kLead.size()) : type;
}

ExceptionChain chain_of(const Trace& trace, TraceSymbols& symbols, const format::Occurrence& each,
                        Sighting sighting) {
  std::vector<PythonException> chain;
  for (const format::Id id : {each.exception.type, each.origin.type}) {
    const Raised* raised = trace.raised.find(id);
    if (raised == nullptr) break;
    chain.push_back({type_name(trace.text(raised->type), sighting),
                     std::string(trace.text(raised->message).substr(0, 8192)),
                     symbols.stack_or_inferred(raised->stacks, each.thread, each.time), each.time});
  }
  return ExceptionChain(std::move(chain));
}

bool is_about_gpu(const Caught& caught) { return caught.latest.relevance() == Relevance::kStated; }

// It is how a program is asked to stop.
bool is_request(const Caught& caught) {
  constexpr std::array kTypes = {"KeyboardInterrupt", "SystemExit", "CancelledError",
                                 "GeneratorExit", "StopIteration"};
  return std::ranges::count(kTypes, caught.latest[0].type) != 0;
}

// A prompt shows an error and goes on, so a typo there ends nothing. From 3.13 Python's leaves its
// own frame out.
bool was_shown_at_prompt(const Caught& caught) {
  const std::vector<Frame> frames = caught.latest[0].stack.python_frames();
  if (frames.empty()) return false;
  const size_t depth = caught.traceback_depth;
  const Frame& catcher = depth != 0 && depth < frames.size() ? frames[depth - 1] : frames.back();
  return catcher.function == "runcode" || catcher.file.ends_with("/interactiveshell.py") ||
         catcher.file.starts_with("<python-input") || catcher.file == "<console>" ||
         catcher.file == "<input>";
}

// A search for the batch size runs out of memory too, quietly, and asks for another size each time.
bool is_failing_quietly(const Caught& caught, const Ending& ending) {
  const uint64_t first = caught.first.requested_bytes();
  const uint64_t latest = caught.latest.requested_bytes();
  const bool is_serving = ending.is_running() || ending.killed() || ending.interrupted();
  return caught.count >= kFailuresInARow && (first == latest || (is_serving && first < latest));
}

bool stands(const Trace& trace, const Caught& caught, const Ending& ending) {
  const bool ended_soon = ending.came_soon_after(caught.last);
  const bool gave_up = ending.failed() && !ending.killed() && ended_soon;
  // With no context, it only found out that there is no GPU, unless that ended a notebook's cell.
  const bool needed_gpu =
      is_about_gpu(caught) && (!trace.contexts.empty() || was_shown_at_prompt(caught));
  if (caught.sighting == Sighting::kThrown) {
    return is_about_gpu(caught) && (gave_up || (needed_gpu && is_failing_quietly(caught, ending)));
  }
  // It told its supervisor, which then killed it; or the job killed it for want of an answer.
  const bool was_put_down = ending.killed() && ending.signal && ending.signal->is_from_job &&
                            ended_soon && caught.last < ending.signal->time;
  return needed_gpu || ((gave_up || was_put_down) && !was_shown_at_prompt(caught));
}

}  // namespace

const char* sighting_name(Sighting sighting) {
  constexpr std::array kNames = {"unknown", "reported", "ended-thread", "thrown", "terminated"};
  const auto index = static_cast<size_t>(sighting);
  return kNames.at(index < kNames.size() ? index : 0);
}

std::vector<Caught> find_caught(const Trace& trace, TraceSymbols& symbols) {
  constexpr size_t kMaxKinds = 256;
  std::vector<Caught> found;
  for (const format::ExceptionRecord& kind : trace.exceptions) {
    const format::Occurrence& latest = kind.latest[kind.described % 2];
    Caught caught = {kind.sighting,
                     kind.count,
                     chain_of(trace, symbols, latest, kind.sighting),
                     chain_of(trace, symbols, kind.first, kind.sighting),
                     kind.last,
                     latest.traceback_depth};
    if (!caught.latest.empty() && found.size() < kMaxKinds) found.push_back(std::move(caught));
  }
  std::ranges::stable_sort(found, {}, &Caught::last);
  return found;
}

const Caught* find_unrecovered(const Trace& trace, const std::vector<Caught>& caught,
                               const Ending& ending) {
  format::Time last_launch = 0;
  for (const format::EventRecord& event : trace.events) {
    if (is_launch(event.kind) && event.result == 0) last_launch = std::max(last_launch, event.time);
  }
  // An exception that ends Python speaks for itself, unless it says nothing of what led to it.
  const Relevance own = ending.exceptions.relevance();
  const bool wants_origin = own != Relevance::kUnrelated && own != Relevance::kStated;
  std::vector<const Caught*> standing;
  for (const Caught& each : caught) {
    if (each.sighting == Sighting::kTerminated) return &each;
    if (each.last < last_launch || is_request(each) ||
        (!ending.exceptions.empty() && !(wants_origin && is_about_gpu(each)))) {
      continue;
    }
    if (stands(trace, each, ending)) standing.push_back(&each);
  }
  // What Python saw says more than what C++ threw. Of the GPU's errors the first counts, since the
  // rest follow from it, and of the others the last. At a prompt each is a fresh attempt.
  const auto best = std::ranges::min_element(standing, {}, [](const Caught* each) {
    return std::tuple(
        !is_about_gpu(*each), each->sighting == Sighting::kThrown,
        is_about_gpu(*each) && !was_shown_at_prompt(*each) ? each->last : ~each->last);
  });
  return best != standing.end() ? *best : nullptr;
}

}  // namespace gpushim
