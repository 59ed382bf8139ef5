#include <fmt/core.h>

#include <map>
#include <set>

#include "tools/facts/timeline.h"
#include "tools/output/export/export.h"
#include "tools/output/json/value.h"
#include "tools/trace/cuda_errors.h"
#include "tools/trace/library_status.h"

namespace gpushim {
namespace {

using format::EventKind;

// A double, which is all that many readers have, would round these.
std::string address(uint64_t value) { return fmt::format("{:#x}", value); }

Json frame_json(const Frame& frame) {
  Json json = Json::object();
  if (!frame.function.empty()) json["function"] = frame.function;
  if (!frame.file.empty()) json["file"] = frame.file;
  if (frame.line != 0) json["line"] = frame.line;
  if (!frame.module.empty()) json.update({{"module", frame.module}, {"offset", frame.offset}});
  return json;
}

// Every line says whose it is, so that a filter needs no other line.
Json start_line(const Exported& each, const char* type) {
  Json line;
  line["type"] = type;
  line["process"] = each.number;
  line["pid"] = each.process.pid;
  line["host"] = each.process.host;
  if (each.process.rank) line["rank"] = *each.process.rank;
  return line;
}

Json stack_line(const Exported& each, const Stack& stack, size_t id) {
  Json line = start_line(each, "stack");
  line.update({{"id", id},
               {"python", array_of(stack.python_frames(), frame_json)},
               {"python_inferred", stack.python_inferred},
               {"dropped", stack.is_dropped},
               {"native", array_of(stack.native_frames(), frame_json)}});
  return line;
}

void add_result(int32_t code, std::string_view name, Json& line) {
  line["result"] = code;
  if (code != 0 && !name.empty()) line["name"] = name;
}

void add_details(const Exported& each, const TimelineEvent& event, Json& line) {
  const format::EventDetail& detail = event.record->detail;
  const EventKind kind = event.record->kind;
  if (const KernelName* kernel = event.kernel(each.symbols)) line["kernel"] = kernel->demangled;
  if (kind == EventKind::kLaunch) {
    line["grid"] = detail.launch.shape.grid;
    line["block"] = detail.launch.shape.block;
    line["shared_bytes"] = detail.launch.shape.shared_bytes;
  } else if (kind == EventKind::kCopy || kind == EventKind::kFill) {
    line["destination"] = address(detail.transfer.destination);
    if (kind == EventKind::kCopy) line["source"] = address(detail.transfer.source);
  } else if (kind == EventKind::kAllocate || kind == EventKind::kFree) {
    line["address"] = address(detail.memory.address);
    line["memory"] = memory_kind_name(detail.memory.kind);
  } else if (kind == EventKind::kStreamWait) {
    line["awaited_stream"] = detail.wait.awaited_stream;
  }
  if (event.bytes() != 0) line["bytes"] = event.bytes();
  if (event.nanoseconds() != 0) line["duration_ns"] = event.nanoseconds();
}

Json process_line(const Exported& each) {
  const Process& process = each.process;
  Json line = start_line(each, "process");
  line["arguments"] = process.arguments;
  line["began_unix_ns"] = process.began_unix_ns;
  line["trace"] = process.trace_path;
  return line;
}

Json call_line(const Exported& each, const char* type, const auto& record, std::string call) {
  Json line = start_line(each, type);
  line["time_ns"] = elapsed(each.process.began, record.time);
  line["thread"] = record.thread;
  line["call"] = std::move(call);
  return line;
}

Json event_line(const Exported& each, const TimelineEvent& event) {
  const format::EventRecord& record = *event.record;
  Json line = call_line(each, event_kind_name(record.kind), record,
                        each.trace.call_name(record.entry_point));
  if (const auto device = each.trace.device_of(record.context)) line["device"] = *device;
  if (record.stream != 0) line["stream"] = record.stream;
  if (record.left != 0) add_result(record.result, error_name(record.result), line);
  line["state"] = fate_name(event.fate);
  add_details(each, event, line);
  return line;
}

Json error_line(const Exported& each, const Error& error) {
  Json line = call_line(each, "error", error.record, error.call);
  add_result(error.number(), error.name(), line);
  line.update({{"count", error.count}, {"outcome", outcome_name(error.outcome)}});
  return line;
}

Json error_line(const Exported& each, const NcclError& error) {
  Json line = start_line(each, "error");
  line.update({{"time_ns", elapsed(each.process.began, error.time)}, {"call", error.call}});
  add_result(error.code, library_status_name("nccl", error.code), line);
  line["count"] = 1;
  if (!error.message.empty()) line["message"] = error.message;
  return line;
}

}  // namespace

void write_json_lines(const ForEachTrace& for_each, std::ostream& out) {
  // Equal stacks have one id in all processes, so that ranks can be compared.
  std::map<Stack, size_t> ids;
  for_each([&](const Exported& each) {
    std::set<size_t> written;
    // A stack has a line of its own, before the first of each process that names it.
    const auto write = [&](Json line, const Stack& stack) {
      if (!stack.empty()) {
        const size_t id = ids.try_emplace(stack, ids.size() + 1).first->second;
        if (written.insert(id).second) out << dumped(stack_line(each, stack, id)) << '\n';
        line["stack"] = id;
      }
      out << dumped(line) << '\n';
    };
    write(process_line(each), {});
    for (const TimelineEvent& event : find_timeline(each.trace)) {
      write(event_line(each, event), event.stack(each.symbols));
    }
    for (const Error& error : each.process.errors) write(error_line(each, error), error.stack);
    for (const NcclError& error : each.process.ledger.errors) {
      write(error_line(each, error), error.stack);
    }
  });
}

}  // namespace gpushim
