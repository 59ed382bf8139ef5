#include <fmt/core.h>

#include <map>

#include "tools/facts/timeline.h"
#include "tools/output/export/exporter.h"
#include "tools/output/export/json_object.h"
#include "tools/trace/cuda_errors.h"

namespace gpushim {
namespace {

using format::EventKind;

std::string triple(const std::array<uint32_t, 3>& sizes) {
  return fmt::format("[{},{},{}]", sizes[0], sizes[1], sizes[2]);
}

// A double, which is all that many readers have, would round these.
std::string address(uint64_t value) { return fmt::format("{:#x}", value); }

std::vector<std::string> frames_json(const std::vector<Frame>& frames) {
  std::vector<std::string> objects;
  for (const Frame& frame : frames) {
    JsonObject object;
    if (!frame.function.empty()) object.text("function", frame.function);
    if (!frame.file.empty()) object.text("file", frame.file);
    if (frame.line != 0) object.number("line", frame.line);
    if (!frame.module.empty()) object.text("module", frame.module).number("offset", frame.offset);
    objects.push_back(object.json());
  }
  return objects;
}

void add_details(const Exported& each, const TimelineEvent& event, JsonObject& line) {
  const format::EventDetail& detail = event.record->detail;
  const EventKind kind = event.record->kind;
  if (const KernelName* kernel = event.kernel(each.symbols)) line.text("kernel", kernel->demangled);
  if (kind == EventKind::kLaunch) {
    const format::Shape& shape = detail.launch.shape;
    line.raw("grid", triple(shape.grid)).raw("block", triple(shape.block));
    line.number("shared_bytes", shape.shared_bytes);
  } else if (kind == EventKind::kCopy || kind == EventKind::kFill) {
    line.text("destination", address(detail.transfer.destination));
    if (kind == EventKind::kCopy) line.text("source", address(detail.transfer.source));
  } else if (kind == EventKind::kAllocate || kind == EventKind::kFree) {
    line.text("address", address(detail.memory.address));
    line.text("memory", memory_kind_name(detail.memory.kind));
  } else if (kind == EventKind::kStreamWait) {
    line.number("awaited_stream", detail.wait.awaited_stream);
  }
  if (event.bytes() != 0) line.number("bytes", event.bytes());
  if (event.nanoseconds() != 0) line.number("duration_ns", event.nanoseconds());
}

class JsonLines : public Exporter {
 public:
  explicit JsonLines(std::ostream& out) : out_(out) {}

  void add(const Exported& each) override {
    write_process(each);
    for (const TimelineEvent& event : find_timeline(each.trace)) write_event(each, event);
    for (const Error& error : each.process.errors) write_error(each, error);
  }

 private:
  static JsonObject start(const Exported& each, std::string_view type) {
    return JsonObject().text("type", type).number("process", each.number);
  }

  void write_process(const Exported& each) {
    const Process& process = each.process;
    JsonObject line = start(each, "process");
    line.number("pid", process.pid).text("host", process.host);
    if (process.rank) line.number("rank", *process.rank);
    line.texts("arguments", process.arguments).number("began_unix_ns", process.began_unix_ns);
    out_ << line.text("trace", process.trace_path).json() << '\n';
  }

  void write_event(const Exported& each, const TimelineEvent& event) {
    const format::EventRecord& record = *event.record;
    JsonObject line = start(each, event_kind_name(record.kind));
    line.number("time_ns", elapsed(each.process.began, record.time));
    line.number("thread", record.thread).text("call", each.trace.call_name(record.entry_point));
    if (const auto device = each.trace.device_of(record.context)) line.number("device", *device);
    if (record.stream != 0) line.number("stream", record.stream);
    if (record.left != 0) line.number("result", record.result);
    line.text("state", fate_name(event.fate));
    add_details(each, event, line);
    write(line, event.stack(each.symbols));
  }

  void write_error(const Exported& each, const Error& error) {
    JsonObject line = start(each, "error");
    line.number("time_ns", elapsed(each.process.began, error.record.time));
    line.number("thread", error.record.thread).text("call", error.call);
    line.number("result", error.number());
    if (error.code != 0) line.text("name", error_name(error.code));
    line.number("count", error.count).text("outcome", outcome_name(error.outcome));
    write(line, error.stack);
  }

  // A stack has a line of its own, before the first that names it.
  void write(JsonObject& line, const Stack& stack) {
    if (!stack.empty()) {
      const auto [known, is_new] = stacks_.try_emplace(stack, stacks_.size() + 1);
      if (is_new) write_stack(stack, known->second);
      line.number("stack", known->second);
    }
    out_ << line.json() << '\n';
  }

  void write_stack(const Stack& stack, size_t id) {
    JsonObject line;
    line.text("type", "stack").number("id", id);
    line.array("python", frames_json(stack.python_frames()));
    line.raw("python_inferred", stack.python_inferred ? "true" : "false");
    out_ << line.array("native", frames_json(stack.native_frames())).json() << '\n';
  }

  std::ostream& out_;
  std::map<Stack, size_t> stacks_;
};

}  // namespace

std::unique_ptr<Exporter> json_lines_exporter(std::ostream& out) {
  return std::make_unique<JsonLines>(out);
}

}  // namespace gpushim
