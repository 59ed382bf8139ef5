#include "tools/facts/memory_leak_lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "tools/base/words.h"
#include "tools/facts/process.h"
#include "tools/symbols/source.h"
#include "tools/symbols/user_code.h"

namespace gpushim {
namespace {

using Lines = std::vector<std::string>;

constexpr std::string_view kWordLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr size_t kLongestLine = 400;

bool is_in_word(std::string_view text, size_t at) {
  return at < text.size() && kWordLetters.find(text[at]) != std::string_view::npos;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text;
}

size_t indentation(std::string_view line) { return line.size() - trimmed(line).size(); }

std::string_view code_of(std::string_view line) {
  return line.substr(0, std::min(line.find('#'), kLongestLine));
}

std::string_view first_word(std::string_view text) {
  return text.substr(0, text.find_first_not_of(kWordLetters));
}

// What follows each place where the word stands.
std::vector<std::string_view> after_each(std::string_view code, std::string_view word) {
  std::vector<std::string_view> rests;
  for (size_t at = code.find(word); !word.empty() && at != code.npos;
       at = code.find(word, at + 1)) {
    if (!is_in_word(code, at - 1) && !is_in_word(code, at + word.size())) {
      rests.push_back(code.substr(at + word.size()));
    }
  }
  return rests;
}

// Returns whether there were any.
bool skip_subscripts(std::string_view& code) {
  size_t at = 0;
  for (int depth = 0; at < code.size() && (depth > 0 || code[at] == '['); ++at) {
    depth += code[at] == '[' ? 1 : code[at] == ']' ? -1 : 0;
  }
  code.remove_prefix(at);
  return at != 0;
}

// The expression that a line adds to the variable.
std::optional<std::string_view> stored_value(std::string_view code, std::string_view variable) {
  for (std::string_view rest : after_each(code, variable)) {
    const bool is_item = skip_subscripts(rest);
    rest = trimmed(rest);
    for (const std::string_view adds : {".append(", ".appendleft(", ".extend(", ".add(", "+="}) {
      if (rest.starts_with(adds)) return rest.substr(adds.size());
    }
    if (!rest.starts_with('=') || rest.starts_with("==")) continue;
    if (is_item) return rest.substr(1);
    for (const std::string_view again : after_each(rest, variable)) {
      if (trimmed(again).starts_with('+')) return trimmed(again).substr(1);
    }
  }
  return std::nullopt;
}

bool assigns(std::string_view code, std::string_view variable) {
  const std::string_view targets = code.substr(0, code.find('='));
  return targets.size() < code.size() && !code.substr(targets.size()).starts_with("==") &&
         targets.find_first_not_of(std::string(kWordLetters) + " \t,()") == targets.npos &&
         (!contains(targets, "(") || trimmed(targets).starts_with('(')) &&
         !after_each(targets, variable).empty();
}

bool begins_function(std::string_view line) {
  return trimmed(line).starts_with("def ") || trimmed(line).starts_with("async def ");
}

// A value that is computed on the spot is made by that line. One that is named, as in `loss` or
// `out.logits.detach()`, was made by the assignment before.
uint32_t line_that_makes(const Lines& lines, uint32_t line, std::string_view value) {
  value.remove_prefix(std::min(value.find_first_not_of(" \t(["), value.size()));
  const std::string_view name = first_word(value);
  if (name.empty()) return 0;
  if (value.substr(name.size()).starts_with('(') || name == "torch" || name == "self") return line;
  for (uint32_t above = line; above-- > 1 && !begins_function(lines[above - 1]);) {
    if (assigns(code_of(lines[above - 1]), name)) return above;
  }
  return 0;
}

std::string function_around(const Lines& lines, uint32_t line) {
  size_t depth = indentation(lines[line - 1]);
  while (--line > 0 && depth != 0) {
    const std::string_view code = code_of(lines[line - 1]);
    if (first_word(trimmed(code)).empty() || indentation(code) >= depth) continue;
    if (begins_function(code)) return std::string(first_word(code.substr(code.find("def ") + 4)));
    depth = indentation(code);
  }
  return "<module>";
}

Strings search_file(const Strings& question, const Frame& frame, const Process& process,
                    const SourceSearch& search) {
  if (const Strings cell = process.cell_lines(frame); !cell.empty()) return search(cell);
  return search_source(question, frame, process.directory, process.began_unix_ns, search);
}

// A frame in each of the user's files that led to work on the GPU.
std::map<std::string, Frame> users_files(const Trace& trace, TraceSymbols& symbols,
                                         const Process& process) {
  constexpr size_t kMostFiles = 64;
  std::set<const PythonCall*> stacks;
  for (const auto& site : trace.launch_sites) stacks.insert(symbols.stack(site.stacks).python);
  for (const auto& site : trace.memory_sites) stacks.insert(symbols.stack(site.stacks).python);
  for (const PythonException& each : process.ending.exceptions) stacks.insert(each.stack.python);
  std::map<std::string, Frame> files;
  for (const PythonCall* call : stacks) {
    for (const Frame& frame : user_frames({nullptr, call})) {
      // A library's frames stand in where a stack has none of the user's.
      if (files.size() < kMostFiles && !contains(frame.file, "-packages/"))
        files.emplace(frame.file, frame);
    }
  }
  return files;
}

std::shared_ptr<SourceLine> line_of(const Frame& file, uint32_t line, const Process& process) {
  const Strings found =
      search_file({lookup::kSourceLine, std::to_string(line), "with its function"}, file, process,
                  [&](const Strings& lines) {
                    if (line - 1 >= lines.size()) return Strings{};
                    return Strings{quotable(lines[line - 1]).substr(0, kLongestLine),
                                   function_around(lines, line)};
                  });
  return found.size() < 2 ? nullptr
                          : std::make_shared<SourceLine>(found[1], file.file, line, found[0]);
}

}  // namespace

std::vector<Store> find_stores(const Lines& lines, std::string_view holder) {
  std::string_view key;
  while (holder.ends_with(']') && contains(holder, "[")) {
    const std::string_view subscript = holder.substr(holder.rfind('['));
    if (subscript.starts_with("['")) key = first_word(subscript.substr(2));
    holder.remove_suffix(subscript.size());
  }
  const std::string_view variable = holder.substr(holder.rfind('.') + 1);
  std::vector<Store> stores, with_key;
  for (uint32_t line = 1; line <= lines.size(); ++line) {
    const std::string_view code = code_of(lines[line - 1]);
    if (const std::optional<std::string_view> value = stored_value(code, variable)) {
      stores.push_back({line, line_that_makes(lines, line, *value)});
      const std::string_view target = code.substr(0, code.size() - value->size());
      if (!after_each(target, key).empty()) with_key.push_back(stores.back());
    }
  }
  return with_key.empty() ? stores : with_key;
}

void find_leak_lines(const Trace& trace, TraceSymbols& symbols, const Process& process,
                     std::vector<TensorHolder>& holders) {
  const auto may_leak = [](const TensorHolder& each) {
    return !each.name.empty() && (each.is_container || each.passes > 1);
  };
  if (std::ranges::none_of(holders, may_leak)) return;
  const std::map<std::string, Frame> files = users_files(trace, symbols, process);
  for (TensorHolder& holder : holders) {
    if (!may_leak(holder)) continue;
    const auto search = [&](const Strings& lines) {
      Strings numbers;
      for (const auto [line, made] : find_stores(lines, holder.name))
        numbers.insert(numbers.end(), {std::to_string(line), std::to_string(made)});
      return numbers;
    };
    const Frame* where = nullptr;
    Strings numbers;
    for (const auto& [name, file] : files) {
      const Strings here = search_file({"stores", holder.name}, file, process, search);
      numbers.insert(numbers.end(), here.begin(), here.end());
      if (!here.empty()) where = &file;
    }
    if (where == nullptr || numbers.size() != 2) continue;
    holder.stored_at = line_of(*where, number_at(numbers, 0), process);
    holder.made_at = line_of(*where, number_at(numbers, 1), process);
  }
}

}  // namespace gpushim
