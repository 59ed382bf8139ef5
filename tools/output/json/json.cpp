#include "tools/output/json/json.h"

#include <nlohmann/json.hpp>

#include "tools/facts/memory_findings.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

using Json = nlohmann::ordered_json;
using format::EventKind;

constexpr int kSchema = 1;
// With more processes than this, only the verdict's has its allocation sites and their stacks.
constexpr size_t kMaxDetailed = 16;

std::string dumped(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json known(std::string_view text) { return text.empty() ? Json() : Json(text); }
Json known(uint64_t number) { return number == 0 ? Json() : Json(number); }

template <typename Value>
Json known(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json seconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

template <typename Items, typename Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json python_frame(const Frame& frame) {
  Json json;
  json["function"] = known(frame.function);
  json["file"] = known(frame.file);
  json["line"] = known(frame.line);
  return json;
}

Json native_frame(const Frame& frame) {
  Json json = python_frame(frame);
  json["module"] = known(frame.module);
  json["offset"] = known(frame.offset);
  json["inlined"] = frame.is_inlined;
  return json;
}

Json stack_json(const Stack& stack) {
  Json json;
  json["native"] = array_of(stack.native_frames(), native_frame);
  json["python"] = array_of(stack.python_frames(), python_frame);
  json["python_inferred"] = stack.python_inferred;
  return json;
}

Json kernel_json(const KernelName* kernel) {
  return kernel != nullptr ? Json(kernel->demangled) : Json();
}

Json ending_json(const Ending& ending) {
  constexpr std::array kNames = {"running", "exited", "signalled", "vanished", "exited"};
  const bool has_code =
      ending.kind == Ending::Kind::kExited || ending.kind == Ending::Kind::kSignalled;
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
  Json json;
  json["call"] = error.call;
  json["code"] = error.number();
  json["name"] = known(error.name());
  json["count"] = error.count;
  json["outcome"] = outcome_name(error.outcome);
  json["refused_by"] = refusal_json(refusal_of(error));
  return json;
}

Json failure_json(const Error& error) {
  Json json = error_json(error);
  json["description"] = error.code != 0 ? known(error_description(error.code)) : Json();
  json["thread"] = error.record.thread;
  json["device"] = known(error.device);
  json["kernel"] = kernel_json(error.kernel);
  json["driver_log"] = known(error.driver_log);
  json["python_inferred"] = error.stack.python_inferred;
  json["stack"] = stack_json(error.stack);
  return json;
}

Json shape_json(const format::Shape& shape) {
  Json json;
  json["grid"] = shape.grid;
  json["block"] = shape.block;
  json["shared_bytes"] = shape.shared_bytes;
  return json;
}

Json suspect_json(const Suspect& suspect) {
  constexpr std::array kKinds = {"", "kernel", "graph", "copy", "fill"};
  Json json;
  json["kernel"] = kernel_json(suspect.kernel);
  json["mangled"] = suspect.kernel != nullptr ? Json(suspect.kernel->mangled) : Json();
  json["label"] = suspect.label();
  json["kind"] = kKinds.at(static_cast<size_t>(suspect.kind));
  json["call"] = suspect.call;
  json["count"] = suspect.count;
  json["shape"] = suspect.kind == EventKind::kLaunch ? shape_json(suspect.shape) : Json();
  json["bytes"] = known(suspect.bytes);
  json["stream"] = known(suspect.stream);
  json["thread"] = suspect.thread;
  json["oddities"] = suspect.oddities();
  json["python_inferred"] = suspect.stack.python_inferred;
  json["stack"] = stack_json(suspect.stack);
  json["graph_launch"] = suspect.graph_launch ? stack_json(*suspect.graph_launch) : Json();
  return json;
}

Json window_json(const Window& window) {
  Json json;
  json["operations"] = window.operations();
  json["incomplete"] = window.is_incomplete;
  json["markers"] = window.used_markers;
  json["on_other_contexts"] = window.on_other_contexts;
  return json;
}

Json in_flight_json(const CallInFlight& call) {
  Json json;
  json["call"] = call.call;
  json["thread"] = call.thread;
  json["seconds"] = call.nanoseconds ? seconds(*call.nanoseconds) : Json();
  json["stack"] = stack_json(call.stack);
  return json;
}

Json card_json(const std::optional<CardUse>& card) {
  if (!card) return {};
  Json json;
  json["seconds"] = seconds(card->elapsed_ns);
  json["live_bytes"] = card->live_bytes;
  json["unattributed_bytes"] = card->unattributed_bytes;
  json["free_bytes"] = card->free_bytes;
  return json;
}

Json shortage_json(const MemoryAtFailure& failure) {
  Json json;
  json["live_bytes"] = failure.live_bytes;
  json["cached_bytes"] = failure.cached_bytes;
  json["card"] = card_json(failure.card);
  json["host_total_bytes"] = known(failure.host_total_bytes);
  json["host_available_bytes"] =
      failure.host_total_bytes != 0 ? Json(failure.host_available_bytes) : Json();
  json["users"] = array_of(failure.users, [](const DeviceUser& user) {
    return Json{{"pid", user.pid}, {"name", known(user.name)}, {"bytes", known(user.bytes)}};
  });
  return json;
}

Json holder_json(const MemoryHolder& holder) {
  Json json;
  json["owner"] = holder.owner;
  json["live_bytes"] = holder.live.bytes;
  json["live_blocks"] = holder.live.blocks;
  json["peak_bytes"] = holder.peak_bytes;
  json["bytes_at_peak"] = holder.at_peak.bytes;
  json["bytes_at_failure"] = holder.at_failure.bytes;
  json["allocations"] = holder.allocations;
  return json;
}

Json site_json(const MemorySite& site) {
  Json json = holder_json(site);
  json["kind"] = memory_kind_name(site.kind);
  json["grabbed_bytes"] = known(site.grabbed_bytes);
  json["stack"] = stack_json(site.stack);
  return json;
}

Json point_json(const MemoryPoint& point) {
  Json json;
  json["seconds"] = seconds(point.elapsed_ns);
  json["live_bytes"] = point.live_bytes;
  json["lowest_bytes"] = point.lowest_bytes;
  json["highest_bytes"] = point.highest_bytes;
  return json;
}

// What pinned memory and address space have too.
Json holdings_json(const DeviceMemory& device, bool is_detailed) {
  Json json;
  json["live_bytes"] = device.live_bytes;
  json["peak_bytes"] = device.peak_bytes;
  json["at_failure"] = device.failure ? shortage_json(*device.failure) : Json();
  json["owners"] = array_of(device.owners, holder_json);
  json["sites"] = is_detailed ? array_of(device.sites, site_json) : Json();
  json["series"] = is_detailed ? array_of(device.series, point_json) : Json();
  return json;
}

Json device_json(const DeviceMemory& device, bool is_detailed) {
  Json json;
  json["device"] = device.device;
  json["name"] = known(device.name);
  json["total_bytes"] = known(device.total_bytes);
  json["limit_bytes"] = known(device.limit_bytes);
  json["headroom_bytes"] = known(device.headroom_bytes);
  json["refused"] = {{"limit", device.refused_by_limit},
                     {"headroom", device.refused_by_headroom},
                     {"strict", device.refused_by_strict}};
  json["at_first_context"] = card_json(device.at_first_context);
  json["latest"] = card_json(device.latest);
  json.update(holdings_json(device, is_detailed));
  return json;
}

void add_memory(Json& json, const Memory& memory, bool is_detailed) {
  json["memory"] = array_of(
      memory.devices, [&](const DeviceMemory& device) { return device_json(device, is_detailed); });
  json["pinned_host"] = holdings_json(memory.pinned_host, is_detailed);
  json["address_space"] = holdings_json(memory.address_space, is_detailed);
}

Json launches_json(const KernelLaunches& row) {
  Json json;
  json["kernel"] = kernel_json(row.kernel);
  json["graph"] = row.is_graph;
  json["launches"] = row.launches;
  return json;
}

Json change_json(const ChangedVariable& change) {
  Json json;
  json["variable"] = change.name;
  json["value"] = change.value;
  json["previous"] = known(change.previous);
  return json;
}

Json gpu_json(const Gpu& gpu) {
  Json json;
  json["device"] = gpu.record.ordinal;
  json["name"] = known(gpu.name);
  json["uuid"] = known(gpu.uuid);
  json["pci_address"] = known(gpu.pci_address);
  json["capability"] = {gpu.record.capability_major, gpu.record.capability_minor};
  json["integrated"] = gpu.record.is_integrated != 0;
  json["watchdog"] = gpu.record.has_watchdog != 0;
  return json;
}

Json library_json(const Library& library) {
  Json json;
  json["path"] = library.real_path;
  json["version"] = known(library.version);
  json["needed_by"] = known(library.needed_by);
  return json;
}

Json exception_json(const PythonException& exception) {
  Json json;
  json["type"] = exception.type;
  json["message"] = exception.message;
  json["stack"] = stack_json(exception.stack);
  return json;
}

// All but the suspects.
Json process_json(const Diagnosis& diagnosis, bool has_memory_detail) {
  const Process& process = diagnosis.process;
  const Stack& crash = process.ending.crash_stack;
  Json json;
  json["pid"] = process.pid;
  json["parent_pid"] = process.parent_pid;
  json["host"] = known(process.host);
  json["rank"] = known(process.rank);
  json["ranks"] = known(process.job.size);
  json["role"] = role_name(diagnosis.role);
  json["trace"] = process.trace_path;
  json["command"] = process.arguments;
  json["directory"] = known(process.directory);
  json["cause"] = diagnosis.verdict.cause;
  json["ending"] = ending_json(process.ending);
  json["crash_stack"] = crash.empty() ? Json() : stack_json(crash);
  json["seconds"] = seconds(process.duration_ns());
  json["waited_seconds"] = seconds(process.activity.waited_ns);
  json["driver_version"] = known(process.driver_version);
  json["driver_path"] = known(process.driver_path);
  json["kernel_module"] = known(process.evidence.kernel_module);
  json["gpus"] = array_of(process.evidence.gpus, gpu_json);
  json["libraries"] = array_of(process.evidence.libraries, library_json);
  json["exceptions"] = array_of(process.evidence.exceptions, exception_json);
  json["environment"] = process.environment;
  json["changes"] = array_of(process.changes, change_json);
  json["calls"] = process.activity.calls;
  json["launches"] = process.activity.launches;
  json["kernels"] = array_of(process.activity.kernels, launches_json);
  json["errors"] = array_of(process.errors, error_json);
  json["failure"] = process.failure ? failure_json(*process.failure) : Json();
  json["in_flight"] = array_of(process.activity.in_flight, in_flight_json);
  add_memory(json, process.memory, has_memory_detail);
  json["window"] = window_json(process.window);
  return json;
}

Json verdict_json(const Report& report) {
  const Verdict& verdict = report.verdict;
  Json json;
  json["cause"] = verdict.cause;
  json["confidence"] = confidence_name(verdict.confidence);
  json["pid"] = verdict.is_healthy() ? Json() : Json(report.subject().pid);
  json["rank"] = verdict.is_healthy() ? Json() : known(report.subject().rank);
  json["summary"] = verdict.summary;
  json["evidence"] = verdict.evidence;
  json["ruled_out"] = verdict.ruled_out;
  json["advice"] = array_of(verdict.advice, [](const Advice& advice) {
    return advice.command.empty() ? advice.text : advice.text + " " + advice.command;
  });
  return json;
}

// Writes an object with one more member, an array, an item at a time. The stacks of a thousand
// ranks' suspects would not fit in memory as one value.
template <typename Items, typename Write>
void write_with_array(std::ostream& out, const Json& object, const char* name, const Items& items,
                      Write write) {
  std::string head = dumped(object);
  head.back() = ',';
  out << head << dumped(name) << ":[";
  for (const auto& item : items) {
    out << (&item == items.data() ? "\n" : ",\n");
    write(item);
  }
  out << "]}";
}

}  // namespace

void write_json(const Report& report, std::ostream& out) {
  Json head;
  head["schema"] = kSchema;
  head["verdict"] = verdict_json(report);
  head["warnings"] = report.warnings;
  head["missing_ranks"] = report.missing_ranks;
  write_with_array(out, head, "processes", report.processes, [&](const Diagnosis& each) {
    const bool is_detailed =
        report.processes.size() <= kMaxDetailed || &each.process == &report.subject();
    write_with_array(out, process_json(each, is_detailed), "suspects", each.process.window.suspects,
                     [&](const Suspect& suspect) { out << dumped(suspect_json(suspect)); });
  });
  out << '\n';
}

}  // namespace gpushim
