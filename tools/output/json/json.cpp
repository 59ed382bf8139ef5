#include "tools/output/json/json.h"

#include "tools/output/json/pool.h"
#include "tools/output/json/value.h"
#include "tools/output/view/view.h"
#include "tools/trace/cuda_errors.h"
#include "tools/trace/library_status.h"

namespace gpushim {
namespace {

constexpr int kSchema = 1;
// With more processes than this, only the verdict's has its allocation sites and their stacks.
constexpr size_t kMaxDetailed = 16;

Json known(std::string_view text) { return text.empty() ? Json() : Json(text); }
Json known(uint64_t number) { return number == 0 ? Json() : Json(number); }

template <typename Value>
Json known(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json seconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

Json merged(Json object, const Json& more) {
  object.update(more);
  return object;
}

Json kernel_json(const KernelName* kernel) {
  return kernel != nullptr ? Json(kernel->demangled) : Json();
}

// Frames are most of the output, and a list in braces makes a temporary array for each member.
Json python_frame(const Frame& frame) {
  Json json;
  json["function"] = known(frame.function);
  json["file"] = known(frame.file);
  json["line"] = known(frame.line);
  return json;
}

Json location_json(const Stack& stack) {
  const std::optional<Frame> line = user_frame(stack);
  return line ? python_frame(*line) : Json();
}

Json native_frame(const Frame& frame) {
  Json json = python_frame(frame);
  json["module"] = known(frame.module);
  json["offset"] = known(frame.offset);
  json["inlined"] = frame.is_inlined;
  return json;
}

Json stack_json(const Stack& stack) {
  return {{"native", array_of(stack.native_frames(), native_frame)},
          {"python", array_of(stack.python_frames(), python_frame)},
          {"python_inferred", stack.python_inferred},
          {"dropped", stack.is_dropped}};
}

Json ending_json(const Ending& ending) {
  constexpr std::array kNames = {"running", "exited", "signalled", "vanished", "exited"};
  const bool has_code = (ending.kind == Ending::Kind::kExited && !ending.is_status_unknown) ||
                        ending.kind == Ending::Kind::kSignalled;
  Json json;
  json["kind"] = kNames.at(static_cast<size_t>(ending.kind));
  json["code"] = has_code ? Json(static_cast<uint32_t>(ending.code)) : Json();
  if (ending.kind == Ending::Kind::kReplaced) json["replaced"] = true;
  return json;
}

Json refusal_json(format::Refusal refusal) {
  constexpr std::array<std::string_view, 4> kNames = {"", "limit", "headroom", "strict"};
  const auto index = static_cast<size_t>(refusal);
  return index < kNames.size() ? known(kNames.at(index)) : Json();
}

Json error_json(const Error& error) {
  return {{"call", error.call},
          {"code", error.number()},
          {"name", known(error.name())},
          {"count", error.count},
          {"outcome", outcome_name(error.outcome)},
          {"refused_by", refusal_json(error.request().refusal)}};
}

Json failure_json(const Error& error) {
  return merged(error_json(error),
                {{"description", error.code != 0 ? known(error_description(error.code)) : Json()},
                 {"thread", error.record.thread},
                 {"device", known(error.device)},
                 {"kernel", kernel_json(error.kernel)},
                 {"driver_log", known(error.driver_log)},
                 {"python_inferred", error.stack.python_inferred},
                 {"stack", stack_json(error.stack)}});
}

Json shape_json(const format::Shape& shape) {
  return {{"grid", shape.grid}, {"block", shape.block}, {"shared_bytes", shape.shared_bytes}};
}

Json suspect_json(const Suspect& suspect) {
  constexpr std::array kKinds = {"", "kernel", "graph", "copy", "fill"};
  return {
      {"kernel", kernel_json(suspect.kernel)},
      {"mangled", suspect.kernel != nullptr ? Json(suspect.kernel->mangled) : Json()},
      {"label", suspect.label()},
      {"kind", kKinds.at(static_cast<size_t>(suspect.kind))},
      {"call", suspect.call},
      {"count", suspect.count},
      {"shape", suspect.kind == format::EventKind::kLaunch ? shape_json(suspect.shape) : Json()},
      {"bytes", known(suspect.bytes)},
      {"stream", known(suspect.stream)},
      {"thread", suspect.thread},
      {"oddities", suspect.oddities()},
      {"priority", suspect.priority},
      {"reasons", suspect.reasons},
      {"location", location_json(suspect.line)},
      {"forward_location", location_json(suspect.forward)},
      {"compiled_from", array_of(suspect.compiled_from, python_frame)},
      {"python_inferred", suspect.stack.python_inferred},
      {"stack", stack_json(suspect.stack)},
      {"graph_launch", suspect.graph_launch ? stack_json(*suspect.graph_launch) : Json()}};
}

Json assertion_json(const DeviceAssert& message) {
  return {{"condition", message.condition}, {"file", message.file},
          {"line", message.line},           {"function", known(message.function)},
          {"block", message.block},         {"thread", message.thread}};
}

Json dump_json(const CoreDump& dump) {
  return {{"path", dump.path},
          {"exception", dump.exception_name()},
          {"kernel", known(dump.kernel)},
          {"block", known(dump.block_index)},
          {"thread", known(dump.thread_index)},
          {"offset", dump.offset},
          {"file", known(dump.file)},
          {"line", known(dump.line)}};
}

Json window_json(const Window& window) {
  constexpr std::array kCertainties = {"none", "guess", "kernel", "line", "proven"};
  return {{"certainty", kCertainties.at(static_cast<size_t>(window.certainty))},
          {"operations", window.operations()},
          {"incomplete", window.is_incomplete},
          {"markers", window.used_markers},
          {"on_other_contexts", window.on_other_contexts}};
}

Json in_flight_json(const CallInFlight& call) {
  return {{"call", call.call},
          {"thread", call.thread},
          {"seconds", call.nanoseconds ? seconds(*call.nanoseconds) : Json()},
          {"stack", stack_json(call.stack)}};
}

Json gpu_use_json(const auto& use) {
  if (!use) return {};
  return {{"seconds", seconds(use->elapsed_ns)},
          {"live_bytes", use->live_bytes},
          {"unattributed_bytes", use->unattributed_bytes},
          {"free_bytes", use->free_bytes}};
}

Json user_json(const DeviceUser& user) {
  return {{"pid", user.pid}, {"name", known(user.name)}, {"bytes", known(user.bytes)}};
}

Json out_of_memory_json(const MemoryAtFailure& failure) {
  return {{"live_bytes", failure.live_bytes},
          {"cached_bytes", failure.cached_bytes},
          {"card", gpu_use_json(failure.gpu)},
          {"host_total_bytes", known(failure.host_total_bytes)},
          {"host_available_bytes",
           failure.host_total_bytes != 0 ? Json(failure.host_available_bytes) : Json()},
          {"users", array_of(failure.users, user_json)}};
}

Json holder_json(const MemoryHolder& holder) {
  return {{"owner", holder.owner},
          {"live_bytes", holder.live.bytes},
          {"live_blocks", holder.live.blocks},
          {"peak_bytes", holder.peak_bytes},
          {"bytes_at_peak", holder.at_peak.bytes},
          {"bytes_at_failure", holder.at_failure.bytes},
          {"allocations", holder.allocations}};
}

Json site_json(const MemorySite& site) {
  return merged(holder_json(site), {{"kind", memory_kind_name(site.kind)},
                                    {"grabbed_bytes", known(site.grabbed_bytes)},
                                    {"stack", stack_json(site.stack)}});
}

Json point_json(const MemoryPoint& point) {
  return {{"seconds", seconds(point.elapsed_ns)},
          {"live_bytes", point.live_bytes},
          {"lowest_bytes", point.lowest_bytes},
          {"highest_bytes", point.highest_bytes}};
}

// What pinned memory and address space have too.
Json holdings_json(const DeviceMemory& device, bool is_detailed) {
  return {{"live_bytes", device.live_bytes},
          {"peak_bytes", device.peak_bytes},
          {"at_failure", device.failure ? out_of_memory_json(*device.failure) : Json()},
          {"owners", array_of(device.owners, holder_json)},
          {"sites", is_detailed ? array_of(device.sites, site_json) : Json()},
          {"series", is_detailed ? array_of(device.series, point_json) : Json()}};
}

Json device_json(const DeviceMemory& device) {
  return {{"device", device.device},
          {"name", known(device.name)},
          {"total_bytes", known(device.total_bytes)},
          {"limit_bytes", known(device.limit_bytes)},
          {"headroom_bytes", known(device.headroom_bytes)},
          {"refused", Json{{"limit", device.refused_by_limit},
                           {"headroom", device.refused_by_headroom},
                           {"strict", device.refused_by_strict}}},
          {"at_first_context", gpu_use_json(device.at_first_context)},
          {"latest", gpu_use_json(device.latest)}};
}

Json launches_json(const KernelLaunches& row) {
  return {{"kernel", kernel_json(row.kernel)},
          {"graph", row.is_graph},
          {"dropped", row.is_dropped},
          {"launches", row.launches}};
}

Json change_json(const ChangedVariable& change) {
  return {{"variable", change.name}, {"value", change.value}, {"previous", known(change.previous)}};
}

Json gpu_json(const Gpu& gpu) {
  return {{"device", gpu.record.ordinal},
          {"name", known(gpu.name)},
          {"uuid", known(gpu.uuid)},
          {"pci_address", known(gpu.pci_address)},
          {"capability", Json{gpu.record.capability_major, gpu.record.capability_minor}},
          {"integrated", gpu.record.is_integrated != 0},
          {"watchdog", gpu.record.has_watchdog != 0}};
}

Json library_json(const Library& library) {
  return {{"path", library.real_path},
          {"version", known(library.version)},
          {"needed_by", known(library.needed_by)}};
}

Json exception_json(const PythonException& exception) {
  return {{"type", exception.type},
          {"message", exception.message},
          {"stack", stack_json(exception.stack)}};
}

Json caught_json(const Caught& caught, const Process& process) {
  const auto occurrence = [&](const ExceptionChain& chain) {
    if (chain.empty()) return Json();
    return merged(exception_json(chain[0]),
                  {{"seconds", seconds(elapsed(process.began, chain[0].time))}});
  };
  return {{"seen", sighting_name(caught.sighting)},
          {"count", caught.count},
          {"first", occurrence(caught.first)},
          {"latest", occurrence(caught.latest)}};
}

Json signal_json(const SignalEvent& event, const Process& process) {
  constexpr std::array kNames = {"", "sent", "received", "child-killed", "child-failed"};
  const auto kind = static_cast<size_t>(event.kind);
  const bool is_received = event.kind == format::SignalEvent::kReceived;
  return {{"event", kNames.at(kind < kNames.size() ? kind : 0)},
          {"number", event.number},
          {"seconds", seconds(elapsed(process.began, event.time))},
          {"pid", event.pid != 0 ? Json(event.pid) : Json()},
          {"name", known(event.name)},
          {"from_job", is_received ? Json(event.is_from_job) : Json()},
          {"stack", stack_json(event.stack)}};
}

Json position_json(const Process& process) {
  constexpr std::array kDoings = {"own-code", "listening", "compiling", "waiting-for-gpu",
                                  "waiting-for-peers"};
  const Position& position = process.position;
  return {{"doing", kDoings.at(static_cast<size_t>(position.doing))},
          {"call", known(position.call)},
          {"silent_seconds", seconds(position.silent_ns())},
          {"source", source_name(position.source)},
          {"location", location_json(position.stack)},
          {"python", array_of(position.stack.python_frames(), python_frame)}};
}

Json ledger_json(const Ledger& ledger, bool is_detailed) {
  constexpr size_t kLatest = 32;
  const auto communicator = [](const Communicator& each) {
    return Json{{"id", each.serial},
                {"key", each.key != 0 ? Json(fmt::format("{:016x}", each.key)) : Json()},
                {"size", each.size != 0 ? Json(each.size) : Json()},
                {"rank", each.size != 0 ? Json(each.rank) : Json()},
                {"collectives", each.collectives},
                {"destroyed", each.is_destroyed != 0}};
  };
  const auto call = [](const Collective& each) {
    const bool has_data = each.kind > format::CollectiveKind::kSplit;
    return Json{{"communicator", each.communicator},
                {"number", each.number},
                {"kind", each.name()},
                {"count", has_data ? Json(each.count) : Json()},
                {"type", has_data ? Json(each.type_name()) : Json()},
                {"peer", each.peer >= 0 ? Json(each.peer) : Json()},
                {"stream", known(each.stream)},
                {"grouped", (each.flags & format::kJoinsPrevious) != 0},
                {"replayed", (each.flags & format::kReplayed) != 0},
                {"finished", each.is_finished},
                {"location", location_json(each.stack)}};
  };
  const auto error = [](const NcclError& each) {
    return Json{{"call", each.call},
                {"code", each.code},
                {"name", known(library_status_name("nccl", each.code))},
                {"message", known(each.message)},
                {"stack", stack_json(each.stack)}};
  };
  const auto latest = std::span(ledger.calls).last(std::min(ledger.calls.size(), kLatest));
  return {{"communicators", array_of(ledger.communicators, communicator)},
          {"calls", is_detailed ? array_of(latest, call) : Json()},
          {"errors", array_of(ledger.errors, error)}};
}

// All but the suspects.
Json process_json(const Diagnosis& diagnosis, bool is_detailed) {
  const Process& process = diagnosis.process;
  const Stack& crash = process.ending.crash_stack;
  const auto memory_json = [&](const DeviceMemory& device) {
    return merged(merged(device_json(device), holdings_json(device, is_detailed)),
                  pool_members(device, is_detailed, stack_json));
  };
  return {
      {"pid", process.pid},
      {"parent_pid", process.parent_pid},
      {"host", known(process.host)},
      {"rank", known(process.rank)},
      {"ranks", known(process.job.size)},
      {"role", role_name(diagnosis.role)},
      {"name", process.name()},
      {"title", known(process.title)},
      {"gpu", known(process.gpu)},
      {"worker_of_rank", known(process.inherited_rank)},
      {"trace", known(process.trace_path)},
      {"command", process.arguments},
      {"directory", known(process.directory)},
      {"cause", diagnosis.verdict.id()},
      {"ending", ending_json(process.ending)},
      {"crash_stack", crash.empty() ? Json() : stack_json(crash)},
      {"seconds", seconds(process.duration_ns())},
      {"waited_seconds", seconds(process.activity.waited_ns)},
      {"driver_version", known(process.driver_version)},
      {"driver_path", known(process.driver_path)},
      {"kernel_module", known(process.evidence.kernel_module)},
      {"gpus", array_of(process.evidence.gpus, gpu_json)},
      {"libraries", array_of(process.evidence.libraries, library_json)},
      {"exceptions", array_of(process.ending.exceptions, exception_json)},
      {"caught", array_of(process.caught, [&](auto& each) { return caught_json(each, process); })},
      {"signals",
       array_of(process.signals, [&](auto& each) { return signal_json(each, process); })},
      {"environment", process.environment},
      {"changes", array_of(process.changes, change_json)},
      {"calls", process.activity.calls},
      {"launches", process.activity.launches},
      {"kernels", array_of(process.activity.kernels, launches_json)},
      {"errors", array_of(process.errors, error_json)},
      {"failure", process.failure ? failure_json(*process.failure) : Json()},
      {"in_flight", array_of(process.activity.in_flight, in_flight_json)},
      {"position", process.trace_path.empty() ? Json() : position_json(process)},
      {"nccl", ledger_json(process.ledger, is_detailed)},
      {"memory", array_of(process.memory.devices, memory_json)},
      {"pinned_host", holdings_json(process.memory.pinned_host, is_detailed)},
      {"address_space", holdings_json(process.memory.address_space, is_detailed)},
      {"device_assert",
       process.window.device_assert ? assertion_json(*process.window.device_assert) : Json()},
      {"core_dump", process.window.dump ? dump_json(*process.window.dump) : Json()},
      {"xid", process.window.xid ? Json(process.window.xid->line) : Json()},
      {"window", window_json(process.window)}};
}

Json verdict_json(const Report& report) {
  const view::Answer answer = view::answer(report.verdict);
  const auto sentence = [](const view::Step& step) {
    return step.command.empty() ? step.text : step.text + " " + step.command;
  };
  const auto runner_up = [](const view::RunnerUp& each) {
    return Json{{"cause", each.cause}, {"confidence", each.confidence}, {"summary", each.summary}};
  };
  return {{"cause", answer.cause},
          {"kind", known(answer.kind)},
          {"confidence", answer.confidence},
          {"pid", answer.is_healthy ? Json() : Json(report.subject().pid)},
          {"rank", answer.is_healthy || (report.stall && !report.stall->has_odd_rank)
                       ? Json()
                       : known(report.subject().rank)},
          {"summary", answer.summary},
          {"location", location_json(answer.location)},
          {"evidence", answer.evidence},
          {"ruled_out", answer.ruled_out},
          {"advice", array_of(answer.advice, sentence)},
          {"alternatives", array_of(answer.alternatives, runner_up)}};
}

// Writes an object with one more member, an array, an item at a time. The stacks of a thousand
// ranks' suspects would not fit in memory as one value.
void write_with_array(std::ostream& out, const Json& object, const char* name, const auto& items,
                      const auto& write) {
  out << dumped_up_to(object, name) << '[';
  for (const auto& item : items) {
    out << (&item == items.data() ? "\n" : ",\n");
    write(item);
  }
  out << "]}";
}

}  // namespace

void write_json(const Report& report, std::ostream& out) {
  const auto happening = [&](const Happening& each) {
    const auto pid = [&](size_t member) { return report.processes[member].process.pid; };
    return Json{{"seconds", seconds(each.elapsed_ns)},
                {"pids", array_of(each.members, pid)},
                {"text", each.who + " " + each.deed}};
  };
  const view::Run run = view::run(report);
  const Json head = {{"schema", kSchema},
                     {"run", {{"name", run.name}, {"started_unix_ns", run.started_unix_ns}}},
                     {"verdict", verdict_json(report)},
                     {"story", array_of(report.story, happening)},
                     {"warnings", report.warnings},
                     {"missing_ranks", report.missing_ranks}};
  write_with_array(out, head, "processes", report.processes, [&](const Diagnosis& each) {
    const bool is_detailed =
        report.processes.size() <= kMaxDetailed || &each.process == &report.subject();
    write_with_array(out, process_json(each, is_detailed), "suspects", each.process.window.suspects,
                     [&](const Suspect& suspect) { out << dumped(suspect_json(suspect)); });
  });
  out << '\n';
}

}  // namespace gpushim
