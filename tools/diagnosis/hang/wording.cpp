#include "tools/diagnosis/hang/wording.h"

#include <algorithm>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/hang/look_back.h"
#include "tools/diagnosis/job/groups.h"

namespace gpushim {
namespace {

using Doing = Position::Doing;
using Kind = Blockage::Kind;

constexpr const char* kKeepInStep =
    "Make every rank call the same collectives in the same order. Look for an `if`, a `continue` "
    "or a caught exception on only some ranks, or for ranks with fewer batches than the rest.";

std::string subject(const Peers& peers) { return capitalised(names_text(peers)); }

// "is", "are", "was" or "were".
std::string be(const Peers& peers) {
  return agreeing(peers[0]->ending.is_running() ? "is " : "was ", peers.size());
}

bool is_whole_job(const Process& process, const Collective& call) {
  return static_cast<uint32_t>(process.ledger.communicator(call.communicator)->size) ==
         process.job.size;
}

// A root or a peer is numbered within its communicator.
std::string name_of(const Process& process, const Collective& call) {
  return call.text() + (call.peer >= 0 && !is_whole_job(process, call) ? " of its subgroup" : "");
}

// "AllReduce of 4,096 float32 at train.py:18".
std::string call_text(const Process& process, const Collective& call) {
  return name_of(process, call) + process.at(call.stack);
}

std::string communicator_text(const Process& process, const Collective& call) {
  const Communicator& own = *process.ledger.communicator(call.communicator);
  return fmt::format("{} communicator of {}", is_whole_job(process, call) ? "a" : "a subgroup's",
                     counted(own.size, "rank"));
}

std::string awaited_text(const Blockage& blockage) {
  const Process& usual = *blockage.waiting[0];
  if (blockage.awaited != nullptr) return "in " + call_text(usual, *blockage.awaited);
  const Position& position = usual.position;
  const std::string place = usual.at(position.stack);
  return position.call.empty() ? place.substr(place.empty() ? 0 : 1)
                               : "in " + position.call + place;
}

std::string waiting_text(const Blockage& blockage, uint64_t waited_ns) {
  const Peers& waiting = blockage.waiting;
  const char* verb = !waiting[0]->ending.is_running() ? "waited"
                     : waiting.size() > 1             ? "have waited"
                                                      : "has waited";
  return fmt::format("{} {}{} {}", names_text(waiting), verb,
                     waited_ns >= kOneSecond ? ' ' + duration_text(waited_ns) : "",
                     awaited_text(blockage));
}

void say_how_it_ended(const Peers& peers, Verdict& verdict) {
  for (const Process* each : peers) {
    if (!each->has_lost_peer()) continue;
    return verdict.because("{} timed out or lost its connection to another rank, and {}.",
                           subject({each}), each->ending.text());
  }
  const Ending& ending = peers[0]->ending;
  if (ending.is_running() || ending.kind == Ending::Kind::kVanished) return;
  verdict.because("The hang ended when the process was stopped by {}.",
                  ending.interrupted()
                      ? "Ctrl-C"
                      : signal_name(ending.signal ? ending.signal->number : ending.code));
}

void advise_on_stack(const Process& process, Verdict& verdict) {
  if (process.position.is_exact()) return;
  verdict.because(
      "The line shown is the rank's last CUDA call. It may be stuck anywhere after that.");
  if (!process.ending.is_running()) return;
  verdict.suggest(fmt::format("To see exactly where it is, run this as root on {}:", process.host),
                  process.job.is_python ? "gpushim report " + shell_word(process.trace_path)
                                        : fmt::format("gdb -batch -ex bt -p {}", process.pid));
}

void explain_gpu_work(const Process& process, Verdict& verdict) {
  verdict.kind = "gpu-work";
  const std::vector<Suspect>& queued = process.window.suspects;
  if (queued.empty())
    return verdict.advise(
        "Look for GPU errors (Xid lines) in the system log, with `dmesg`: the driver itself may be "
        "stuck.");
  const bool is_one = queued.size() == 1;
  verdict.because("The {} GPU operation that may still be running is {}{}.",
                  is_one ? "only" : "oldest", queued[0].label(), process.at(queued[0].stack));
  verdict.advise("Look for an infinite loop, or a wait for a flag that is never set, in {}.",
                 is_one ? queued[0].label() + process.at(queued[0].stack)
                        : "the kernels that were still queued");
  if (!is_one && process.settings.blame == format::Blame::kWindow) {
    verdict.rerun("To find which kernel hangs, rerun with gpushim waiting for each one to finish:",
                  {{{"GPUSHIM_BLAME", "sync"}}});
  }
}

void explain_compiling(const Process& process, Verdict& verdict) {
  verdict.kind = "compiling";
  if (process.ending.is_running()) verdict.limit_to(Confidence::kPossible);
  if (process.position.source == Position::Source::kCall) {
    verdict.because(
        "When loading kernels takes this long, the driver is usually JIT-compiling them from PTX, "
        "which can take many minutes.");
    verdict.advise(
        "If the process is busy on a CPU, let it finish: it is probably compiling kernels. A build "
        "for this GPU's architecture avoids the wait.");
  } else {
    verdict.advise(
        "Let the compilation finish, or raise the collective timeout. To avoid the wait, give "
        "every rank the same input shapes, or warm the compiler's cache first.");
  }
}

void explain_absence(const Blockage& blockage, const std::string& waiting, Verdict& verdict) {
  const Peers& odd = blockage.odd;
  const Process& first = *odd[0];
  const Position& position = first.position;
  verdict.kind = "stalled-rank";
  if (first.ending.is_success()) {
    verdict.kind = "mismatched-collectives";
    verdict.summary = fmt::format("{} exited normally, while {}.", subject(odd), waiting);
    return verdict.advise("{}", kKeepInStep);
  }
  const bool is_working =
      position.silent_ns() <
          std::min(kShortestStall, blockage.waiting[0]->position.silent_ns() / 2) &&
      first.ending.kind != Ending::Kind::kVanished && !position.is_waiting();
  const bool is_stuck = !is_working && position.doing < Doing::kCompiling && !position.is_on_cpu;
  verdict.summary =
      fmt::format("{} {}{}{}, while {}.", subject(odd), be(odd), is_stuck ? "stuck " : "",
                  is_working ? "still working" : doing_text(first), waiting);
  if (position.doing == Doing::kCompiling) return explain_compiling(first, verdict);
  if (position.doing == Doing::kWaitingForGpu && !first.window.suspects.empty()) {
    return explain_gpu_work(first, verdict);
  }
  if (position.is_waiting()) {
    verdict.kind = "mismatched-collectives";
    return verdict.advise("{}", kKeepInStep);
  }
  if (is_working) {
    return verdict.advise(
        "Raise the collective timeout, or split the work among the ranks. Work that one rank does "
        "alone, such as evaluation, must finish within that timeout.");
  }
  if (position.is_loading_data) {
    // With no workers, the stack is in the dataset already.
    const bool waits_for_workers = std::ranges::none_of(
        position.stack.python_frames(),
        [](const Frame& frame) { return frame.file.ends_with("/data/_utils/fetch.py"); });
    verdict.advise(
        "Check the dataset's code and the storage that it reads: the data loader of {} returned no "
        "batch.{}",
        names_text({&first}),
        waits_for_workers ? " With num_workers=0 the report shows where loading stops." : "");
  } else {
    verdict.advise(
        "Find out what blocks {} {}: a slow read, a lock, or a wait for something that never "
        "comes. If it is only slow, do that work before the job, or raise the collective timeout.",
        names_text({&first}), position.is_exact() ? "at that line" : "after its last CUDA call");
  }
  advise_on_stack(first, verdict);
}

void explain_all_arrived(const Blockage& blockage, const std::string& waiting, Verdict& verdict) {
  const Process& first = *blockage.waiting[0];
  if (first.job.size > blockage.waiting.size()) {
    verdict.kind = "stalled-rank";
    verdict.limit_to(Confidence::kLikely);
    verdict.summary = fmt::format("{}, perhaps for a rank whose trace is missing from this report.",
                                  capitalised(waiting));
    return verdict.advise(
        "Copy the trace files from every host into one folder, and run `gpushim report` on it. A "
        "rank that has no trace never got as far as using CUDA.");
  }
  verdict.summary = fmt::format("Every rank is waiting, and none is missing: {}.", waiting);
  const auto unfinished = std::ranges::find(first.ledger.calls, false, &Collective::is_finished);
  if (unfinished == first.ledger.calls.end() && first.position.doing == Doing::kWaitingForGpu) {
    return explain_gpu_work(first, verdict);
  }
  verdict.kind = "gpu-work";
  if (unfinished != first.ledger.calls.end()) {
    verdict.because(
        "Every rank called the same collectives. The oldest that may not have finished is {}.",
        call_text(first, *unfinished));
  }
  verdict.advise(
      "Check the network and the links between the GPUs, and look for an earlier kernel that never "
      "ends on one rank.");
  if (first.ledger.calls.empty()) return;
  verdict.rerun(
      "Rerun with NCCL's logging on, to see which connections it makes and where it stops:",
      {.environment = {{"NCCL_DEBUG", "INFO"}}});
  // Broken peer-to-peer copies stop a job at its first collective.
  if (std::ranges::none_of(first.ledger.calls, [](const Collective& each) {
        return each.is_finished && each.kind > format::CollectiveKind::kSplit;
      })) {
    verdict.rerun(
        "No collective is known to have finished, so GPU peer-to-peer copies may be broken. Rerun "
        "without them; if that works, check the host's PCIe ACS and IOMMU settings:",
        {.environment = {{"NCCL_P2P_DISABLE", "1"}}});
  }
}

}  // namespace

std::string doing_text(const Process& process) {
  const Position& position = process.position;
  const std::string in_call = position.call.empty() ? "" : " in " + position.call;
  if (position.doing == Doing::kCompiling) return "compiling" + in_call;
  if (position.is_waiting())
    return (position.is_exact() || process.has_lost_peer() ? "waiting" : "last seen") + in_call;
  if (position.is_loading_data && position.is_exact()) return "in its data loader";
  return position.is_on_cpu ? "busy on the CPU" : "in CPU-side code";
}

Verdict hang_verdict(const Blockage& blockage, uint64_t waited_ns, Confidence confidence) {
  const Process& usual = *blockage.waiting[0];
  const Process& first = blockage.odd.empty() ? usual : *blockage.odd[0];
  const std::string waiting = waiting_text(blockage, waited_ns);
  Verdict verdict(Cause::kHang, confidence, "");
  verdict.stack = blockage.instead != nullptr ? blockage.instead->stack : first.position.stack;
  if (blockage.kind == Kind::kAllArrived) {
    explain_all_arrived(blockage, waiting, verdict);
  } else if (blockage.kind == Kind::kAbsent) {
    explain_absence(blockage, waiting, verdict);
  } else {
    verdict.kind = "mismatched-collectives";
    const std::string deed = blockage.instead != nullptr
                                 ? "called " + name_of(first, *blockage.instead)
                                 : be(blockage.odd) + doing_text(first);
    verdict.summary = fmt::format("The ranks are out of sync: {} {}, while {}.",
                                  names_text(blockage.odd), deed, waiting);
    const bool is_same_line = blockage.kind == Kind::kMismatch &&
                              blockage.instead->kind == blockage.awaited->kind &&
                              first.place(verdict.stack) == usual.place(blockage.awaited->stack);
    verdict.advise("{}", is_same_line
                             ? "Give the collective the same tensor size, dtype and root on every "
                               "rank: pad the tensor, or agree on its size first. If they should "
                               "be equal, one rank has skipped a call."
                             : kKeepInStep);
  }
  if (blockage.kind == Kind::kMismatch) {
    verdict.because("NCCL matches collectives by their order, and both calls were number {} on {}.",
                    number_text(blockage.awaited->number),
                    communicator_text(usual, *blockage.awaited));
  } else if (blockage.instead != nullptr) {
    verdict.because("{}",
                    blockage.instead->is_point_to_point() || blockage.awaited->is_point_to_point()
                        ? "A send needs its receive, and each side is waiting for the other."
                        : "The two calls are on different communicators, and each side is waiting "
                          "for the other.");
  } else if (blockage.awaited != nullptr &&
             blockage.awaited->kind == format::CollectiveKind::kCreate) {
    verdict.because("{} never joined the communicator.", subject(blockage.odd));
  } else if (blockage.awaited != nullptr) {
    verdict.because("{} never made the matching call, number {} on {}.", subject(blockage.odd),
                    number_text(blockage.awaited->number),
                    communicator_text(usual, *blockage.awaited));
  }
  if (!blockage.odd.empty())
    std::ranges::copy(look_back(blockage), std::back_inserter(verdict.evidence));
  say_how_it_ended(blockage.waiting, verdict);
  return verdict;
}

Verdict waiting_verdict(const Blockage& blockage, uint64_t waited_ns) {
  const Process& odd = *blockage.odd[0];
  return {Cause::kNone,
          Confidence::kLikely,
          "No failure so far: {}, for {}, which {}.",
          waiting_text(blockage, waited_ns),
          names_text({&odd}),
          odd.position.silent_ns() < kShortestStall ? "is still working"
                                                    : "may have nothing to send yet"};
}

Verdict vanished_verdict(const Blockage& blockage) {
  Verdict verdict(Cause::kKilled, Confidence::kPossible,
                  "The other ranks waited for {}, which died without recording an exit status. It "
                  "was killed, or it was stuck until the launcher stopped it.",
                  names_text(blockage.odd));
  verdict.because("{}.", capitalised(waiting_text(blockage, 0)));
  if (blockage.odd[0]->job.is_from_elsewhere) {
    verdict.advise("If it still runs on {}, run gpushim report there to see where it is.",
                   blockage.odd[0]->host);
  }
  verdict.advise(
      "Check the launcher's log for why {} ended, and its host's system log (`dmesg`) for the OOM "
      "killer.",
      names_text(blockage.odd));
  verdict.rerun("Rerun under `gpushim run`, which records the signal that kills a rank:", {});
  return verdict;
}

Verdict stuck_verdict(const Process& process, Confidence confidence) {
  const Position& position = process.position;
  Verdict verdict(Cause::kHang, confidence, "The process {} inside {} for {}.",
                  process.ending.is_running() ? "has been stuck" : "had hung", position.call,
                  duration_text(position.silent_ns()));
  verdict.stack = position.stack;
  if (position.doing == Doing::kCompiling) {
    explain_compiling(process, verdict);
  } else if (position.doing == Doing::kWaitingForGpu) {
    explain_gpu_work(process, verdict);
  } else {
    verdict.kind = "stalled-rank";
    verdict.advise(
        "Check that all the other ranks were started and can reach this one: the call waits for "
        "them.");
  }
  say_how_it_ended({&process}, verdict);
  return verdict;
}

}  // namespace gpushim
