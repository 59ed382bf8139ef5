#include "tools/trace/live_process.h"

#include <algorithm>

#include "shim/common/privacy.h"
#include "shim/common/python_frames.h"
#include "tools/base/lookups.h"
#include "tools/platform/live_process.h"

namespace gpushim {
namespace {

// What cannot be read is zero, which ends any walk.
struct OtherMemory {
  uint32_t pid;

  template <typename Field>
  Field read(uint64_t address) const {
    Field value{};
    return os::read_memory(pid, address, &value, sizeof value) ? value : Field{};
  }
};
using Frames = common::PythonFrames<OtherMemory>;

struct Frame {
  uint64_t code;
  int32_t position;
};

std::vector<Frame> walk(const Frames& frames, uint64_t state) {
  std::vector<Frame> found;
  uint64_t frame = frames.innermost(state);
  for (uint32_t left = 2 * format::kMaxStackDepth; frame != 0 && left != 0; --left) {
    if (const uint64_t code = frames.code_of(frame); frames.is_shown(frame)) {
      if (!frames.is_code(code)) return {};
      found.push_back({code, frames.position_of(frame, code)});
    }
    frame = frames.caller_of(frame);
  }
  return found;
}

// The thread runs on while it is read, so a walk counts only if the next finds the same functions.
std::vector<Frame> steady_walk(const Frames& frames, uint64_t state) {
  constexpr int kAttempts = 5;
  std::vector<Frame> before = walk(frames, state);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::vector<Frame> again = walk(frames, state);
    if (std::ranges::equal(before, again, {}, &Frame::code, &Frame::code)) return again;
    before = std::move(again);
  }
  return {};
}

std::string copy_text(const Frames::Bytes& bytes, bool is_name, uint32_t pid) {
  constexpr size_t kLongest = 256 << 10;
  std::string text(bytes.size <= kLongest ? bytes.size : 0, '\0');
  if (!os::read_memory(pid, bytes.address, text.data(), text.size())) return {};
  if (is_name && bytes.width == 1) common::mask_secrets(text);
  return text;
}

constexpr size_t kStringsPerFrame = 7;

// Whether it is on a CPU, and then its frames, outermost first. Empty if it is out of reach.
Strings read_thread(const format::ProcessRecord& process, const format::ThreadRecord& thread) {
  const OtherMemory memory = {process.pid};
  // On another host, or in a container, its pid is some other process's.
  if (memory.read<format::ProcessRecord>(process.address).started_unix_ns !=
      process.started_unix_ns) {
    return {};
  }
  Strings found = {os::is_on_cpu(process.pid, thread.thread) ? "1" : "0"};
  const auto* layout = std::ranges::find_if(common::kPythonLayouts, [&](const auto& each) {
    return each.version == process.python_version &&
           each.is_free_threaded == (process.python_is_free_threaded != 0);
  });
  if (layout == common::kPythonLayouts.end() || thread.python_state == 0) return found;
  const Frames frames = {*layout, process.python_code_type, memory};
  const std::vector<Frame> stack = steady_walk(frames, thread.python_state);
  for (size_t depth = stack.size(); depth-- > 0;) {
    const auto [code, position] = stack[depth];
    const Frames::Bytes name = frames.name_of(code);
    const Frames::Bytes file = frames.file_of(code);
    found.insert(found.end(),
                 {copy_text(name, true, process.pid), copy_text(file, true, process.pid),
                  copy_text(frames.line_table_of(code), false, process.pid),
                  std::to_string(static_cast<uint32_t>(frames.first_line_of(code))),
                  std::to_string(name.width), std::to_string(file.width),
                  std::to_string(static_cast<uint32_t>(position))});
  }
  return found;
}

format::Id add_stack(const Strings& thread, Trace& trace) {
  const auto text = [&](size_t index) {
    const auto offset = static_cast<uint32_t>(trace.text_bytes.size());
    trace.text_bytes.insert(trace.text_bytes.end(), thread[index].begin(), thread[index].end());
    return format::Text{offset, static_cast<uint32_t>(thread[index].size())};
  };
  format::Id caller = 0;
  for (size_t at = 1; at + kStringsPerFrame <= thread.size(); at += kStringsPerFrame) {
    format::PythonCodeRecord code{};
    code.name = text(at);
    code.file = text(at + 1);
    code.line_table = text(at + 2);
    code.first_line = static_cast<decltype(code.first_line)>(number_at(thread, at + 3));
    code.name_width = static_cast<uint16_t>(number_at(thread, at + 4));
    code.file_width = static_cast<uint16_t>(number_at(thread, at + 5));
    trace.python_codes.push_back(code);
    trace.python_frames.push_back({static_cast<format::Id>(trace.python_codes.size()), caller,
                                   static_cast<int32_t>(number_at(thread, at + 6))});
    caller = trace.python_frames.size();
  }
  return caller;
}

}  // namespace

void read_live_threads(Trace& trace) {
  constexpr size_t kMaxThreads = 64;
  if (!trace.is_live || trace.process.address == 0) return;
  for (const format::ThreadRecord& thread : trace.threads) {
    if (thread.thread == 0 || trace.live_threads.size() == kMaxThreads) continue;
    const Strings found = looked_up({"live thread", trace.path, std::to_string(thread.thread)},
                                    [&] { return read_thread(trace.process, thread); });
    if (!found.empty())
      trace.live_threads[thread.thread] = {add_stack(found, trace), found[0] == "1"};
  }
}

}  // namespace gpushim
