#include "tools/diagnosis/job/groups.h"
#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {
namespace {

constexpr const char* kAskScheduler =
    "Check the scheduler's or container's log for a time limit, a memory limit or preemption.";

Verdict by_kernel(const Case& facts) {
  Verdict verdict(Cause::kKilled, kLikely,
                  "The Linux OOM killer ended the process: the host, or the job's memory limit, "
                  "ran out of RAM (not GPU memory).");
  verdict.kind = "host-memory";
  verdict.because("The count of OOM kills (oom_kill) rose by {} during the run.",
                  facts.process.memory_kills);
  verdict.advise(
      "Use less RAM, as with fewer DataLoader workers, or raise the job's memory limit.");
  suggest_kernel_log(facts,
                     "See how much RAM the process was using, in the system log:", "killed process",
                     verdict);
  return verdict;
}

// No failure came before it, or that would be the cause.
Verdict by_job(const Case& facts, const SignalEvent& signal) {
  const Process* sender =
      signal.pid == static_cast<int32_t>(facts.process.pid) ? &facts.process : facts.member.sender;
  Verdict verdict(Cause::kKilled, kCertain, "{} sent {} {}.",
                  sender == &facts.process ? "The process"
                  : sender != nullptr
                      ? "The job's own " + labelled({sender})
                      : fmt::format("The job's own {} (pid {})", signal.name, signal.pid),
                  sender == &facts.process ? "itself" : "this process", signal_name(signal.number));
  verdict.kind = "by-job";
  for (const SignalEvent& sent : sender != nullptr ? sender->signals : std::vector<SignalEvent>{}) {
    if (sent.kind != format::SignalEvent::kSent || sent.number != signal.number ||
        (sent.pid > 0 && sent.pid != static_cast<int32_t>(facts.process.pid))) {
      continue;
    }
    if (sender == &facts.process) {
      verdict.stack = sent.stack;
    } else if (!sent.stack.empty()) {
      verdict.evidence = {"The signal was sent" + sender->at(sent.stack) + "."};
    }
  }
  verdict.advise(
      "{}", signal.name == "timeout"
                ? "Raise the time limit given to `timeout`, or find out why the job took so long."
            : sender == &facts.process
                ? "Find out why the program, or a library that it uses, sends itself that signal."
                : "Check the sending process's code or log to see why it sent the signal.");
  return verdict;
}

Verdict from_outside(const Case& facts) {
  const Ending& ending = facts.ending;
  if (!ending.signal && ending.kind == Ending::Kind::kVanished) {
    Verdict verdict(Cause::kKilled, kLikely,
                    "The process died without recording an exit status: it was killed from outside "
                    "(SIGKILL, as from the OOM killer or a scheduler), or the host went down.");
    verdict.advise("{}", kAskScheduler);
    suggest_kernel_log(
        facts, "Check the system log for the OOM killer, which strikes when CPU RAM runs out:",
        "killed process", verdict);
    if (!facts.process.ran_under_gpushim)
      verdict.rerun("Rerun under `gpushim run`, which records the signal that kills the job:", {});
    return verdict;
  }
  if (!ending.signal && ending.kind != Ending::Kind::kSignalled) {
    Verdict verdict(Cause::kKilled, kLikely,
                    "Something outside the job told its launcher to stop.");
    verdict.because("The launcher raised {}", facts.exceptions[0].headline());
    verdict.advise("{}", kAskScheduler);
    return verdict;
  }
  const int32_t number = ending.signal ? ending.signal->number : ending.code;
  Verdict verdict(Cause::kKilled, kCertain,
                  "The process was killed by {}, sent from outside the job.", signal_name(number));
  const bool has_sender =
      ending.signal && ending.signal->pid > 0 && ending.signal->name != "gpushim";
  if (has_sender) {
    const std::string& name = ending.signal->name;
    verdict.because("The sender was pid {}{}.", ending.signal->pid,
                    name.empty() ? "" : " (" + name + ")");
  }
  if (const std::string_view meaning = signal_meaning(number); !meaning.empty()) {
    verdict.because("{}", meaning);
  }
  verdict.advise("{}", kAskScheduler);
  if (number == kKillSignal && !has_sender) {
    suggest_kernel_log(
        facts, "Check the system log for the OOM killer, which strikes when CPU RAM runs out:",
        "killed process", verdict);
  }
  return verdict;
}

const Rule kRule([](const Case& facts) -> Proposal {
  if (facts.symptom.kind != Symptom::Kind::kSignal) return {};
  const Process& process = facts.process;
  const std::optional<SignalEvent>& signal = facts.ending.signal;
  Verdict verdict = signal && (signal->is_from_job || facts.member.sender != nullptr)
                        ? by_job(facts, *signal)
                    : !signal && process.memory_kills != 0 ? by_kernel(facts)
                                                           : from_outside(facts);
  if (process.failure) {
    verdict.because("Before that, {}, and there is no sign that the program recovered.",
                    process.failure->text());
  } else if (!signal && process.has_every_error && !process.is_idle()) {
    verdict.rule_out("Not a CUDA error: none was pending when the process died.");
  }
  const std::vector<CallInFlight>& calls = process.activity.in_flight;
  if (facts.ending.kind != Ending::Kind::kVanished && !calls.empty() && calls[0].nanoseconds) {
    verdict.because("Thread {} had been inside {} for {}.", calls[0].thread, calls[0].call,
                    duration_text(*calls[0].nanoseconds));
  }
  return verdict;
});

}  // namespace
}  // namespace gpushim::rules
