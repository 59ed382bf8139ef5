#include "tools/facts/position.h"

#include <algorithm>

#include "tools/base/words.h"
#include "tools/facts/process.h"
#include "tools/symbols/source.h"
#include "tools/symbols/user_code.h"

namespace gpushim {
namespace {

using Doing = Position::Doing;
using Source = Position::Source;
using Parts = std::initializer_list<std::string_view>;

// Parts of paths. Those of the compilers are on no stack of compiled code that is running.
const Parts kCompilers = {"/torch/_dynamo/convert_frame.py",
                          "/torch/_inductor/compile_fx.py",
                          "/torch/_inductor/async_compile.py",
                          "/torch/utils/cpp_extension.py",
                          "/triton/compiler/",
                          "/jax/_src/compiler.py",
                          "/flashinfer/jit/"};
const Parts kCollectives = {"/torch/distributed/distributed_c10d.py",
                            "/torch/distributed/_functional_collectives.py",
                            "/torch/distributed/utils.py",
                            "/torch/distributed/rendezvous.py",
                            "/torch/nn/parallel/distributed.py",
                            "/horovod/",
                            "/jax/experimental/multihost_utils.py"};
const Parts kListeners = {"/selectors.py", "/asyncio/",     "/socketserver.py",  "/zmq/",
                          "/queue.py",     "/threading.py", "/multiprocessing/", "/uvloop/"};
// Parts of a line of source. mpi4py and a collective's Work have no Python frames of their own.
const Parts kCollectiveCalls = {".allreduce(", ".barrier(", ".bcast(",   ".allgather(",
                                ".alltoall(",  ".waitall(", "work.wait("};

bool has_any(std::string_view text, Parts parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

bool passes_through(const std::vector<Frame>& frames, Parts paths) {
  return std::ranges::any_of(frames,
                             [&](const Frame& frame) { return has_any(frame.file, paths); });
}

// A library loads its kernels as it creates a handle, and the driver may put a load off until then.
Doing doing_in(const CallInFlight& call) {
  if (call.call.starts_with("nccl")) return Doing::kWaitingForPeers;
  const bool may_compile = call.call.starts_with("cuModuleLoad") ||
                           call.call.starts_with("cuLibrary") || call.call.starts_with("cuLink") ||
                           call.creation_began != 0;
  return may_compile ? Doing::kCompiling : Doing::kWaitingForGpu;
}

// The function of the library's that the program called, such as broadcast_object_list.
std::string collective_in(const std::vector<Frame>& frames) {
  std::string name;
  for (const Frame& frame : frames) {
    if (has_any(frame.file, kCollectives)) name = frame.function;
    if (!has_any(frame.file, kCollectives) && !contains(frame.file, "/torch/")) break;
  }
  return name;
}

void classify(const Process& process, Position& position) {
  const std::vector<Frame> frames = position.stack.python_frames();
  if (frames.empty()) return;
  const Frame& innermost = frames[0];
  const std::string line =
      position.is_exact()
          ? in_lower_case(source_line(innermost, process.directory, process.began_unix_ns))
          : "";
  position.is_loading_data = passes_through(frames, {"/torch/utils/data/"});
  if (has_any(innermost.file, kCollectives)) {
    position.doing = Doing::kWaitingForPeers;
    position.call = collective_in(frames);
  } else if (!position.is_exact()) {
    return;
  } else if (passes_through(frames, kCompilers)) {
    position.doing = Doing::kCompiling;
  } else if (has_any(line, kCollectiveCalls) ||
             innermost.file.ends_with("/torch/autograd/graph.py")) {
    // DistributedDataParallel waits for its gradients at the end of the backward pass.
    position.doing = Doing::kWaitingForPeers;
  } else if (!position.is_loading_data &&
             (has_any(innermost.file, kListeners) || innermost.function == "accept" ||
              has_any(line, {"input(", "stdin"}))) {
    position.doing = Doing::kListening;
  }
}

// The last sign that one of the program's own threads got anywhere.
struct LastCall {
  format::Time time = 0;
  uint32_t thread = 0;
  format::Stacks stacks{};
};

// A framework's helpers allocate and copy, so launches tell which thread is the program's.
// Autograd's runs Python too, in hooks, so the main thread counts unless it has long been idle.
LastCall find_last_call(const Trace& trace, format::Time until) {
  constexpr uint64_t kLongIdle = 60 * kOneSecond;
  LastCall launch = {0, trace.process.pid, {}};
  LastCall on_main_thread = launch;
  const auto is_own = [&](format::Stacks stacks) {
    return stacks.python != 0 || trace.python_frames.empty();
  };
  for (const format::EventRecord& event : trace.events) {
    if (!is_launch(event.kind) || !is_own(event.stacks) || event.time > until) continue;
    LastCall& latest = event.thread == trace.process.pid ? on_main_thread : launch;
    if (event.time >= latest.time) latest = {event.time, event.thread, event.stacks};
  }
  if (on_main_thread.time != 0 && elapsed(on_main_thread.time, launch.time) < kLongIdle)
    launch = on_main_thread;
  LastCall last = launch;
  const auto consider = [&](const auto& each) {
    const bool has_stack = each.stacks.native != 0 && is_own(each.stacks);
    if (each.thread == launch.thread && has_stack && each.time >= last.time && each.time <= until) {
      last = {each.time, each.thread, each.stacks};
    }
  };
  std::ranges::for_each(trace.events, consider);
  std::ranges::for_each(trace.collectives, consider);
  return last;
}

// What follows the order to stop, such as a checkpoint, is no progress.
void measure_silence(const Trace& trace, const Process& process, Position& position) {
  std::vector<std::pair<format::Time, format::Stacks>> work;
  for (const format::EventRecord& event : trace.events) {
    if (event.result == 0 && is_work(event.kind) && event.time <= position.time) {
      work.emplace_back(event.time, event.stacks);
    }
  }
  for (const format::CollectiveRecord& each : trace.collectives) {
    if (each.time <= position.time) work.emplace_back(each.time, each.stacks);
  }
  position.silent_since =
      process.ledger.calls.empty() && trace.events.empty() ? trace.process.started : position.time;
  if (work.empty()) return;
  std::ranges::stable_sort(work, {}, [](const auto& each) { return each.first; });
  const auto [time, stacks] = work.back();
  position.silent_since = time;
  for (size_t index = 0; index + 1 < work.size(); ++index) {
    const format::Stacks& earlier = work[index].second;
    if (stacks.native == 0 || earlier.python != stacks.python || earlier.native != stacks.native)
      continue;
    position.longest_pause_ns =
        std::max(position.longest_pause_ns, work[index + 1].first - work[index].first);
  }
}

// A watchdog aborts the communicators and then the process, and in between the program runs on.
format::Time beginning_of_end(const Process& process) {
  const Ending& ending = process.ending;
  format::Time time =
      std::min(ending.failed_at(), ending.signal ? ending.signal->time : UINT64_MAX);
  if (!ending.failed() || process.ledger.communicators.empty()) return time;
  const format::Time last_created = process.ledger.communicators.back().created;
  for (const Communicator& each : process.ledger.communicators) {
    if (each.aborted > last_created && ending.came_soon_after(each.aborted))
      time = std::min(time, each.aborted);
  }
  return time;
}

// The longest that had begun and not ended at that time.
std::optional<CallInFlight> find_call_at(const Trace& trace, TraceSymbols& symbols,
                                         const Process& process, format::Time time) {
  for (CallInFlight call : process.activity.in_flight) {
    // One that records no time may have been caught in passing.
    if (!call.nanoseconds || process.ending.time - *call.nanoseconds > time) continue;
    call.nanoseconds = time - (process.ending.time - *call.nanoseconds);
    return call;
  }
  for (const format::EventRecord& event : trace.events) {
    if (event.kind == format::EventKind::kSynchronize && event.time < time &&
        time - event.time < event.detail.duration.nanoseconds) {
      return CallInFlight{trace.call_name(event.entry_point), event.thread, time - event.time,
                          symbols.stack_or_inferred(event.stacks, event.thread, event.time)};
    }
  }
  return std::nullopt;
}

// The stack of the program's own thread, if something saw it outside a call.
void look_for_thread(const Trace& trace, TraceSymbols& symbols, const Ending& ending,
                     uint32_t thread, Position& position) {
  const auto take = [&](Source source, Stack stack) {
    if (stack.python == nullptr || stack.python_inferred || position.is_exact()) return;
    position.source = source;
    position.stack = stack;
  };
  if (const auto live = trace.live_threads.find(thread); live != trace.live_threads.end()) {
    take(Source::kLive, symbols.stack({0, live->second.python_stack}));
    position.is_on_cpu = live->second.is_on_cpu;
  }
  for (const format::SignalRecord& signal : trace.signals) {
    // A signal from the job is dated by its sender, a moment before it arrives.
    const bool is_it = ending.signal && signal.number == ending.signal->number &&
                       signal.time >= ending.signal->time && position.time == ending.signal->time;
    if (is_it && signal.event == format::SignalEvent::kReceived && signal.thread == thread) {
      take(Source::kSignal, symbols.stack(signal.stacks));
    }
  }
  if (!ending.exceptions.empty()) take(Source::kException, ending.exceptions.back().stack);
}

}  // namespace

const char* source_name(Source source) {
  constexpr std::array kNames = {"last-call", "call", "exception", "signal", "live"};
  return kNames.at(static_cast<size_t>(source));
}

Position find_position(const Trace& trace, TraceSymbols& symbols, const Process& process) {
  const Ending& ending = process.ending;
  Position position;
  position.time = beginning_of_end(process);
  measure_silence(trace, process, position);

  const LastCall last = find_last_call(trace, position.time);
  position.stack = symbols.stack(last.stacks);
  look_for_thread(trace, symbols, ending, last.thread, position);
  if (const std::optional<CallInFlight> call =
          find_call_at(trace, symbols, process, position.time)) {
    const bool has_own_line = call->stack.python != nullptr && !call->stack.python_inferred;
    if (has_own_line || !position.is_exact()) position.stack = call->stack;
    position.source = Source::kCall;
    position.call = call->call;
    position.doing = doing_in(*call);
    position.silent_since =
        std::max(position.silent_since, position.time - call->nanoseconds.value_or(0));
    return position;
  }
  classify(process, position);
  if (process.has_lost_peer() ||
      std::ranges::count(process.ledger.calls, false, &Collective::is_queued) != 0) {
    position.doing = Doing::kWaitingForPeers;
  }
  return position;
}

}  // namespace gpushim
