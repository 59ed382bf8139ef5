#include "tools/symbols/symbols.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/base/words.h"
#include "tools/symbols/names.h"
#include "tools/symbols/python_lines.h"

namespace gpushim {
namespace {

// Many records of a damaged trace can point at one huge text.
constexpr size_t kLongestName = 16384;

}  // namespace

TraceSymbols::TraceSymbols(const Trace& trace, Symbols& symbols)
    : trace_(trace),
      symbols_(symbols),
      is_from_windows_(trace.note(format::NoteKind::kWindows) != nullptr),
      native_calls_(trace.native_frames.size() + 1),
      python_calls_(trace.python_frames.size() + 1),
      kernels_(trace.kernels.size() + 1) {}

Module* TraceSymbols::module(format::Id id) {
  Module*& known = modules_[id];
  if (known != nullptr) return known;
  os::ModuleIdentity identity;
  if (const format::ModuleRecord* record = trace_.modules.find(id)) {
    identity.path = trace_.text(record->path).substr(0, kLongestName);
    identity.build_id = trace_.text(record->build_id).substr(0, kLongestName);
    // Each host's copy of a library has its own time.
    if (identity.build_id.empty()) {
      identity.file_size = record->file_size;
      identity.modified_ns = record->modified_ns;
    }
  }
  const std::tuple key(identity.path, identity.build_id, identity.file_size, identity.modified_ns);
  known = &symbols_.modules_.try_emplace(key, identity).first->second;
  return known;
}

const NativeCall* TraceSymbols::intern(const format::NativeFrameRecord& frame,
                                       const NativeCall* caller) {
  const format::ModuleRecord* record = trace_.modules.find(frame.module);
  const uint64_t bias = record != nullptr ? record->load_bias : 0;
  const uint64_t offset = frame.address != 0 ? frame.address - 1 - bias : 0;
  return &*symbols_.native_calls_.insert({caller, module(frame.module), offset}).first;
}

const PythonCall* TraceSymbols::intern(const format::PythonFrameRecord& frame,
                                       const PythonCall* caller) {
  const format::PythonCodeRecord* found = trace_.python_codes.find(frame.code);
  const format::PythonCodeRecord code = found != nullptr ? *found : format::PythonCodeRecord{};
  const auto shared = [&](std::string text) {
    return &*symbols_.strings_.insert(std::move(text)).first;
  };
  const auto string = [&](format::Text text, uint16_t width) {
    std::string letters = python_string(trace_.text(text).substr(0, kLongestName), width);
    if (is_from_windows_) std::replace(letters.begin(), letters.end(), '\\', '/');
    return shared(std::move(letters));
  };
  const uint32_t line = python_line(trace_.process.python_version, trace_.text(code.line_table),
                                    code.first_line, frame.position);
  PythonCall call{caller, string(code.name, code.name_width), string(code.file, code.file_width),
                  line, shared({})};
  if (const auto cell = trace_.notebook_cells.find(trace_.text(code.file));
      cell != trace_.notebook_cells.end()) {
    const std::vector<std::string> lines =
        split(trace_.text(cell->second.source).substr(0, kLongestName), '\n');
    call.file = shared(cell->second.name());
    if (line - 1 < lines.size()) call.source = shared(lines[line - 1]);
  }
  return &*symbols_.python_calls_.insert(call).first;
}

template <typename Record, typename Call>
const Call* TraceSymbols::chain(const Table<Record>& frames, std::vector<const Call*>& known,
                                format::Id id) {
  if (frames.find(id) == nullptr) return nullptr;
  std::vector<format::Id> missing;
  for (format::Id at = id; at != 0 && known[at] == nullptr; at = frames.find(at)->caller) {
    missing.push_back(at);
  }
  for (; !missing.empty(); missing.pop_back()) {
    const Record& frame = *frames.find(missing.back());
    known[missing.back()] = intern(frame, known[frame.caller]);
  }
  return known[id];
}

Stack TraceSymbols::stack(format::Stacks ids) {
  return {chain(trace_.native_frames, native_calls_, ids.native),
          chain(trace_.python_frames, python_calls_, ids.python), false,
          ids.native == format::kLost || ids.python == format::kLost};
}

Stack TraceSymbols::with_line(Stack stack, const Frame& frame) {
  const auto shared = [&](const std::string& text) {
    return &*symbols_.strings_.insert(text).first;
  };
  const PythonCall call = {stack.python, shared(frame.function), shared(frame.file), frame.line,
                           shared({})};
  return {stack.native, &*symbols_.python_calls_.insert(call).first, false, stack.is_dropped};
}

void TraceSymbols::find_sightings() {
  // The first stands for "none", and shows that the search has been made.
  sightings_.push_back({});
  for (const format::EventRecord& event : trace_.events) {
    if (event.stacks.python != 0) {
      sightings_.push_back({event.time, event.thread, event.stacks.python, 0});
    }
  }
  std::stable_sort(sightings_.begin(), sightings_.end(),
                   [](const auto& a, const auto& b) { return a.time < b.time; });
  for (size_t index = 1; index < sightings_.size(); ++index) {
    const PythonSighting& before = sightings_[index - 1];
    PythonSighting& sighting = sightings_[index];
    sighting.other_stack = before.thread == sighting.thread ? before.other_stack : before.stack;
  }
}

Stack TraceSymbols::stack_or_inferred(format::Stacks ids, uint32_t thread, format::Time time) {
  // With no native stack either, none was taken, and the thread may well have been in Python.
  if (ids.python != 0 || ids.native == 0 || ids.native == format::kLost ||
      trace_.python_frames.empty())
    return stack(ids);
  if (sightings_.empty()) find_sightings();
  const PythonSighting& latest = *std::prev(std::partition_point(
      sightings_.begin(), sightings_.end(), [&](const auto& each) { return each.time <= time; }));
  Stack result = stack({ids.native, latest.thread == thread ? latest.other_stack : latest.stack});
  result.python_inferred = result.python != nullptr;
  return result;
}

const KernelName* TraceSymbols::kernel(format::Id id) {
  const format::KernelRecord* record = trace_.kernels.find(id);
  if (record == nullptr) return nullptr;
  if (kernels_[id] != nullptr) return kernels_[id];
  const std::string mangled(trace_.text(record->name).substr(0, kLongestName));
  if (mangled.empty()) return nullptr;
  const auto [entry, is_new] = symbols_.kernels_.try_emplace(mangled);
  if (is_new) {
    const std::string whole = demangled(mangled);
    entry->second = {mangled, whole, short_kernel_name(whole)};
  }
  return kernels_[id] = &entry->second;
}

}  // namespace gpushim
