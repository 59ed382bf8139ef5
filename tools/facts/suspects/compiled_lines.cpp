// The lines that torch.compile made a kernel from. Inductor's wrapper names the graph's nodes above
// each launch, and its cache has the graph with each node's line. That cache is a pickle, which is
// only searched as text: loading one would run it.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "tools/base/lookups.h"
#include "tools/base/words.h"
#include "tools/facts/suspects/suspects.h"
#include "tools/platform/file.h"
#include "tools/symbols/user_code.h"

namespace gpushim {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kLargestFile = 64 << 20;
constexpr size_t kMaxFilesSearched = 16;

std::string contents_of(const fs::path& path) {
  try {
    const os::File file(path.string());
    std::string text(file.status().size <= kLargestFile ? file.status().size : 0, '\0');
    text.resize(file.read(0, text.data(), text.size()));
    return text;
  } catch (const std::runtime_error&) {
    return {};
  }
}

// The cache's entry that names the wrapper. It was written a moment after that.
std::string cached_graph(const fs::path& wrapper) {
  std::error_code ignored;
  const auto written = fs::last_write_time(wrapper, ignored);
  std::vector<std::pair<fs::file_time_type::duration, fs::path>> entries;
  for (fs::recursive_directory_iterator
           each(wrapper.parent_path().parent_path() / "fxgraph", ignored),
       end;
       each != end; each.increment(ignored)) {
    if (each->is_regular_file(ignored))
      entries.emplace_back(std::chrono::abs(each->last_write_time(ignored) - written),
                           each->path());
  }
  std::ranges::sort(entries);
  entries.resize(std::min(entries.size(), kMaxFilesSearched));
  for (const auto& entry : entries) {
    if (std::string text = contents_of(entry.second); contains(text, wrapper.stem().string()))
      return text;
  }
  return {};
}

// One compiled graph.
class Wrapper {
 public:
  explicit Wrapper(const std::string& path) : lines_(split(contents_of(path), '\n')) {
    if (lines_.empty()) return;
    id = between(lines_[0], "AOT ID: ['", "'");
    for (const std::string& line : lines_) {
      if (line.starts_with("#   ") && contains(line, " => ")) {
        made_from_.emplace(between(line, "#   ", " => "), line.substr(line.find(" => ") + 4));
      }
    }
    read_graph(cached_graph(path));
  }

  // The nodes of the launch at that line, by the names that the source gave them.
  std::vector<std::string> nodes_at(uint32_t line) const {
    for (size_t index = std::min<size_t>(line, lines_.size()); index-- > 0;) {
      if (index + 1 != line && contains(lines_[index], ".run(")) break;
      std::string names(between(lines_[index], "Source Nodes: [", "]"));
      std::erase(names, ' ');
      if (!names.empty()) return split(names, ',');
    }
    return {};
  }

  // A library's kernel has no list of what its nodes became, so it is found by its place in order.
  const Frame* line_of_library_call(uint32_t line) const {
    const std::string name(
        line - 1 < lines_.size() ? between(lines_[line - 1], "extern_kernels.", "(") : "");
    const auto is_call = [&](const std::string& each) {
      return contains(each, "extern_kernels." + name + '(');
    };
    const auto nodes = by_operation_.find(name);
    if (nodes == by_operation_.end() ||
        std::ranges::count_if(lines_, is_call) != std::ssize(nodes->second))
      return nullptr;
    return nodes->second[std::count_if(lines_.begin(), lines_.begin() + line - 1, is_call)];
  }

  // With the name of the node that it became.
  std::vector<std::pair<const Frame*, std::string>> lines_of(const std::string& node) const {
    std::vector<std::string> names = {node};
    if (made_from_.contains(node)) names = split(made_from_.at(node), ',');
    std::vector<std::pair<const Frame*, std::string>> found;
    for (std::string& name : names) {
      std::erase(name, ' ');
      if (by_node_.contains(name)) found.emplace_back(&by_node_.at(name), name);
    }
    return found;
  }

  // Such as "0_forward".
  std::string id;

 private:
  // "# File: train.py:7 in forward, code: ..." comes before the nodes of that line.
  void read_graph(std::string_view text) {
    Frame current;
    text.remove_prefix(std::min(text.find("# File: "), text.size()));
    for (const std::string& line : split(text.substr(0, text.find("\n        return ")), '\n')) {
      const std::string_view place = between(line, "# File: ", ", code: ");
      const size_t in = place.rfind(" in ");
      const size_t colon = place.rfind(':', in);
      if (contains(line, "# No stacktrace")) current = {};
      if (std::max(in, colon) != std::string_view::npos) {
        current = {std::string(place.substr(in + 4)), std::string(place.substr(0, colon)), 0, {}};
        std::from_chars(&place[colon + 1], &place[in], current.line);
      } else if (current.line != 0 && contains(line, " = torch.ops.")) {
        const size_t start = line.find_first_not_of(' ');
        const Frame& kept = by_node_[line.substr(start, line.find_first_of(": ", start) - start)] =
            current;
        by_operation_[std::string(between(line, "torch.ops.aten.", "."))].push_back(&kept);
      }
    }
  }

  std::vector<std::string> lines_;
  std::map<std::string, std::string, std::less<>> made_from_;
  std::map<std::string, Frame> by_node_;
  std::map<std::string, std::vector<const Frame*>> by_operation_;
};

// Inductor names each file by a hash, in a folder named for its second and third letters.
const PythonCall* call_in_wrapper(const Stack& stack) {
  for (const PythonCall* call = stack.python_inferred ? nullptr : stack.python; call != nullptr;
       call = call->caller) {
    const std::string_view name = base_name(*call->file);
    const bool is_entry = *call->function == "call" || call->function->starts_with("partition_");
    if (is_entry && name.size() > 40 &&
        call->file->ends_with(fmt::format("/{}/{}", name.substr(1, 2), name)))
      return call;
  }
  return nullptr;
}

// The line with the most nodes first; but only indexing can fail an assertion.
std::vector<Frame> find_lines(const Wrapper& own, const Wrapper& source, uint32_t line,
                              bool has_asserted) {
  if (const Frame* frame = own.line_of_library_call(line)) return {*frame};
  std::vector<std::pair<size_t, Frame>> counted;
  for (const std::string& node : own.nodes_at(line)) {
    for (const auto& found : source.lines_of(node)) {
      const Frame& frame = *found.first;
      const bool indexes =
          std::ranges::any_of(std::array{"embedding", "index", "gather", "scatter"},
                              [&](const char* part) { return contains(found.second, part); });
      auto known = std::ranges::find_if(counted, [&](auto& each) {
        return each.second.line == frame.line && each.second.file == frame.file;
      });
      if (known == counted.end()) known = counted.insert(known, {0, frame});
      known->first += has_asserted && indexes ? 1000 : 1;
    }
  }
  std::ranges::stable_sort(counted, std::greater(), [](const auto& each) { return each.first; });
  std::vector<Frame> lines;
  for (const auto& each : counted) lines.push_back(each.second);
  return lines;
}

constexpr const char* kBackward = "backward";

// The wrappers that a process's suspects came through.
class Wrappers {
 public:
  explicit Wrappers(const Window& window) : has_asserted_(window.device_assert.has_value()) {
    constexpr size_t kMaxWrappers = 64;
    for (const Suspect& suspect : window.suspects) {
      const PythonCall* call = call_in_wrapper(suspect.stack);
      if (call == nullptr || by_file_.size() == kMaxWrappers) continue;
      const Wrapper& wrapper = by_file_.try_emplace(*call->file, *call->file).first->second;
      by_id_[wrapper.id] = &wrapper;
    }
  }

  // Which pass it is, and then each line's function, file and number.
  Strings lines_at(const PythonCall& call) const {
    if (!by_file_.contains(*call.file)) return {};
    const Wrapper& own = by_file_.at(*call.file);
    const bool is_backward = own.id.ends_with("_backward");
    // A backward graph's nodes have no lines, but some keep the names of the forward graph's.
    const auto forward = by_id_.find(own.id.substr(0, own.id.find('_')) + "_forward");
    if (is_backward && forward == by_id_.end()) return {};
    Strings found = {is_backward ? kBackward : "forward"};
    for (const Frame& frame : find_lines(own, is_backward ? *forward->second : own, call.line,
                                         has_asserted_ && !is_backward)) {
      found.insert(found.end(), {frame.function, frame.file, std::to_string(frame.line)});
    }
    return found;
  }

 private:
  bool has_asserted_;
  std::map<std::string, Wrapper> by_file_;
  std::map<std::string, const Wrapper*> by_id_;
};

}  // namespace

void find_compiled_lines(TraceSymbols& symbols, Process& process) {
  std::optional<Wrappers> wrappers;
  for (Suspect& suspect : process.window.suspects) {
    const PythonCall* call = call_in_wrapper(suspect.stack);
    if (call == nullptr) continue;
    const Strings found = looked_up(
        {"compiled lines", process.trace_path, *call->file, std::to_string(call->line)},
        [&] { return (wrappers ? *wrappers : wrappers.emplace(process.window)).lines_at(*call); });
    std::vector<Frame> lines;
    for (size_t at = 1; at + 3 <= found.size(); at += 3)
      lines.push_back(
          {found[at], found[at + 1], static_cast<uint32_t>(number_at(found, at + 2)), {}});
    if (lines.empty()) continue;
    if (found[0] == kBackward) {
      suspect.forward = symbols.with_line({}, lines[0]);
    } else {
      suspect.line = symbols.with_line(suspect.stack, lines[0]);
      suspect.compiled_from = std::move(lines);
    }
  }
}

}  // namespace gpushim
