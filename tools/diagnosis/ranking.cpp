#include "tools/diagnosis/ranking.h"

#include <algorithm>
#include <tuple>

#include "tools/base/words.h"
#include "tools/diagnosis/cause_table.h"

namespace gpushim {
namespace {

using enum Confidence;

std::vector<Proposal (*)(const Case&)>& rules() {
  static std::vector<Proposal (*)(const Case&)> all;
  return all;
}

std::vector<void (*)(const Case&, Verdict&)>& remarks() {
  static std::vector<void (*)(const Case&, Verdict&)> all;
  return all;
}

// The other's evidence is then no argument against it. But a guess never displaces a certainty.
bool displaces(const Verdict& one, const Verdict& other) {
  return row_of(one.cause).explains(row_of(other.cause)) &&
         (one.confidence != kPossible || other.confidence != kCertain);
}

Verdict no_failure(const Process& process) {
  if (process.ending.killed()) {
    return {Cause::kNone, kLikely,
            "No failure: the job shut down its own worker, and finished normally."};
  }
  return {Cause::kNone,
          process.has_every_error && !process.ending.is_status_unknown ? kCertain : kPossible,
          "No failure{}: the program {}.", process.ending.is_running() ? " so far" : "",
          process.ending.text()};
}

// A failed call and the end are joined only by time, unless the exception says more.
void weigh_link_to_end(const Case& facts, Verdict& verdict) {
  const Symptom& symptom = facts.symptom;
  if (symptom.kind != Symptom::Kind::kFailedCall || facts.ending.confirms(symptom.time)) return;
  if (!facts.exceptions.empty()) {
    verdict.limit_to(kLikely);
    const std::string sentence = (facts.ending.caught ? "It then raised " : "Python ended with ") +
                                 facts.exceptions[0].headline();
    if (std::ranges::count(verdict.evidence, sentence) == 0) verdict.evidence.push_back(sentence);
  } else if (symptom.error->record.next_allocation != 0) {
    verdict.limit_to(kLikely);
    verdict.because("A much smaller allocation then succeeded, but no kernel was launched again.");
  }
}

// Only time joins an exception that was caught to what followed.
void weigh_caught(const Case& facts, Verdict& verdict) {
  using format::Sighting;
  const std::optional<Caught>& caught = facts.ending.caught;
  if (!caught || facts.symptom.is_fault() || facts.symptom.kind == Symptom::Kind::kSignal) return;
  if (caught->sighting == Sighting::kTerminated) {
    return verdict.because("Nothing caught the exception, so C++ called std::terminate.");
  }
  if (caught->sighting == Sighting::kThrown) verdict.limit_to(kLikely);
  // multiprocessing catches what ends a worker, which to its user is no catching.
  const bool gave_up = facts.ending.kind == Ending::Kind::kExited && facts.ending.code != 0;
  if (gave_up && caught->count == 1 && caught->sighting == Sighting::kReported) return;
  // Nor is a data loader's, whose worker hands it to the parent to raise.
  const Process* parent = facts.member.parent;
  if (parent != nullptr && parent->ending.exceptions.passes_on(caught->latest[0])) return;
  const bool stopped =
      facts.process.activity.last_launch < caught->last && !facts.process.is_idle();
  verdict.because(
      "{} {}{} into the run{}.",
      caught->sighting == Sighting::kEndedThread ? "The exception ended a thread"
      // A notebook catches whatever its cells do not.
      : facts.process.is_notebook ? "The exception was raised"
                                  : "The program caught the exception",
      caught->count > 1 ? fmt::format("{} times, the last ", number_text(caught->count)) : "",
      duration_text(elapsed(facts.process.began, caught->last)),
      !stopped ? ""
      : facts.process.is_notebook
          ? ", and no kernel was launched after that"
          : ". The process seems not to have recovered: it launched no kernel after that");
}

}  // namespace

Rule::Rule(Proposal (*propose)(const Case&)) { rules().push_back(propose); }

Remark::Remark(void (*add)(const Case&, Verdict&)) { remarks().push_back(add); }

Verdict choose_verdict(const std::vector<Verdict>& candidates) {
  const auto standing = [&](const Verdict& verdict) {
    const auto is_above = [&](const Verdict& other) { return displaces(other, verdict); };
    return std::tuple(std::ranges::any_of(candidates, is_above), verdict.confidence,
                      &row_of(verdict.cause), verdict.kind);
  };
  std::vector<const Verdict*> order;
  for (const Verdict& each : candidates) order.push_back(&each);
  std::ranges::sort(order, {}, [&](const Verdict* each) { return standing(*each); });

  Verdict best = *order[0];
  for (const Verdict* each : order) {
    // What a cause explains is only how it showed itself, unless that cause is in doubt.
    const bool is_explained = std::ranges::any_of(candidates, [&](const Verdict& other) {
      return other.confidence != kPossible && displaces(other, *each);
    });
    const bool is_repeat =
        each->cause == best.cause ||
        std::ranges::count(best.alternatives, each->cause, &Alternative::cause) != 0;
    if (is_repeat || is_explained || each->cause == Cause::kUnknown) continue;
    best.alternatives.push_back(
        {each->cause, std::max(each->confidence, best.confidence), each->summary});
  }
  return best;
}

Verdict diagnose(const Job& job, const Member& member) {
  if (member.symptom.kind == Symptom::Kind::kNone) return no_failure(member.process);
  const Case facts{job, member, member.process, member.symptom};
  std::vector<Verdict> candidates;
  for (const auto propose : rules()) {
    Proposal proposal = propose(facts);
    if (!proposal) continue;
    weigh_link_to_end(facts, *proposal);
    weigh_caught(facts, *proposal);
    if (proposal->stack.empty()) proposal->stack = member.symptom.stack;
    candidates.push_back(std::move(*proposal));
  }
  Verdict verdict = choose_verdict(candidates);
  for (const auto add : remarks()) add(facts, verdict);
  return verdict;
}

}  // namespace gpushim
