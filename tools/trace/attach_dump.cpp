#include "tools/trace/attach_dump.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "tools/base/lookups.h"
#include "tools/trace/dump_paths.h"

namespace gpushim {
namespace {

bool has_ended_badly(const Trace& trace) {
  return trace.fault || trace.process.ending == format::Ending::kSignalled;
}

bool is_dump_of(const CoreDump& dump, const Trace& trace) {
  const bool has_kernel = std::ranges::any_of(trace.kernels, [&](const format::KernelRecord& each) {
    return trace.text(each.name) == dump.kernel;
  });
  const bool has_thread =
      dump.host_thread == trace.process.pid ||
      std::ranges::count(trace.events, dump.host_thread, &format::EventRecord::thread) != 0;
  return (has_kernel || dump.kernel.empty()) &&
         (dump.host_thread != 0 ? has_thread : has_ended_badly(trace));
}

Strings packed(const CoreDump& dump) {
  Strings strings = {dump.path, dump.kernel, dump.file};
  const auto add = [&](auto... numbers) { (strings.push_back(fmt::format("{:d}", numbers)), ...); };
  add(dump.exception, dump.host_thread, dump.offset, dump.is_imprecise, dump.line);
  for (const std::optional<CoreDump::Index>& index :
       {{dump.grid}, {dump.block}, dump.block_index, dump.thread_index}) {
    const auto [x, y, z] = index.value_or(CoreDump::Index{});
    add(index.has_value(), x, y, z);
  }
  return strings;
}

CoreDump unpacked(const Strings& strings) {
  const auto number = [&](size_t at) { return static_cast<uint32_t>(number_at(strings, at)); };
  const auto index = [&](size_t at) {
    const CoreDump::Index value = {number(at + 1), number(at + 2), number(at + 3)};
    return number(at) != 0 ? std::optional(value) : std::nullopt;
  };
  return {.path = strings[0],
          .exception = number(3),
          .kernel = strings[1],
          .grid = index(8).value_or(CoreDump::Index{}),
          .block = index(12).value_or(CoreDump::Index{}),
          .host_thread = number(4),
          .block_index = index(16),
          .thread_index = index(20),
          .offset = number_at(strings, 5),
          .is_imprecise = number(6) != 0,
          .file = strings[2],
          .line = number(7)};
}

// A dump, a complaint, or nothing.
Strings find_dump(const std::vector<CoreDump>& given, const Trace& trace) {
  const auto own =
      std::ranges::find_if(given, [&](const CoreDump& each) { return is_dump_of(each, trace); });
  if (own != given.end()) return packed(*own);
  std::string path = dump_beside(trace);
  try {
    if (!path.empty()) return packed(read_core_dump(path));
    path = has_ended_badly(trace) ? dump_named_by_driver(trace) : "";
    if (path.empty()) return {};
    // Another process may have written to the same name.
    const CoreDump dump = read_core_dump(path);
    return is_dump_of(dump, trace) ? packed(dump) : Strings{};
  } catch (const std::runtime_error& error) {
    return {fmt::format("The GPU core dump {} cannot be read: {}.", path, error.what())};
  }
}

}  // namespace

std::string attach_dump(const std::vector<CoreDump>& given, Trace& trace) {
  const Strings found =
      looked_up({lookup::kCoreDump, trace.path}, [&] { return find_dump(given, trace); });
  if (found.size() < 3) return found.empty() ? "" : found[0];
  CoreDump dump = unpacked(found);
  if (!trace.fault) {
    format::Failure failure{};
    failure.time = trace.process.ended;
    for (const format::EventRecord& event : trace.events)
      failure.time = std::max(failure.time, event.time);
    if (trace.contexts.size() == 1) failure.context = 1;
    trace.fault = {0, dump.error_code(), failure};
  }
  trace.dump = std::move(dump);
  return {};
}

}  // namespace gpushim
