#include "tools/symbols/source.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "shim/common/privacy.h"
#include "tools/base/words.h"
#include "tools/platform/file.h"

namespace gpushim {
namespace {

constexpr uint64_t kLargestSource = 16 << 20;

// When the file last changed, and its size. Empty if it is of no use to any run.
Strings last_change(const std::string& path, const std::string& library) {
  try {
    const os::FileStatus status = os::File(path).status();
    // A compiled line is as old as its library.
    const bool is_newer =
        !library.empty() && status.modified_unix_ns > os::File(library).status().modified_unix_ns;
    if (is_newer || status.size > kLargestSource) return {};
    return {std::to_string(std::max(status.changed_unix_ns, status.modified_unix_ns)),
            std::to_string(status.size)};
  } catch (const std::runtime_error&) {
    return {};
  }
}

// A line may be the middle of a secret's literal, so the file is masked whole. That is too slow to
// repeat for each of its lines.
const Strings& masked_lines(const std::string& path, const Strings& version) {
  constexpr size_t kMostFiles = 16;
  static std::map<std::pair<std::string, Strings>, Strings> files;
  if (const auto known = files.find({path, version}); known != files.end()) return known->second;
  if (files.size() == kMostFiles) files.clear();
  std::string text;
  try {
    const os::File file(path);
    text.resize(std::min(file.status().size, kLargestSource));
    text.resize(file.read(0, text.data(), text.size()));
  } catch (const std::runtime_error&) {
    text.clear();
  }
  common::mask_secrets_in_source(text);
  return files[{path, version}] = split(text, '\n');
}

Strings enclosing_class(const Strings& lines, uint32_t number) {
  size_t indent = SIZE_MAX;
  for (size_t index = number <= lines.size() ? number : 0; index-- > 0 && indent != 0;) {
    const std::string& line = lines[index];
    const size_t start = line.find_first_not_of(" \t\r");
    if (start >= indent || line[start] == '#' || line[start] == ')') continue;
    indent = start;
    constexpr std::string_view kClass = "class ";
    if (line.compare(start, kClass.size(), kClass) != 0) continue;
    return {line.substr(start + kClass.size(),
                        line.find_first_of("(:[", start) - start - kClass.size())};
  }
  return {};
}

std::string first_or_none(const Strings& answer) { return answer.empty() ? "" : answer[0]; }

}  // namespace

Strings search_source(Strings question, const Frame& frame, const std::string& directory,
                      uint64_t unix_ns, const SourceSearch& search) {
  if (frame.file.empty() || frame.line == 0) return {};
  // The questions have its two parts, since systems join them differently.
  const auto path = [&] { return (std::filesystem::path(directory) / frame.file).string(); };
  const Strings changed = looked_up({"last change", directory, frame.file, frame.module},
                                    [&] { return last_change(path(), frame.module); });
  if (changed.empty() || number_at(changed, 0) > unix_ns) return {};
  question.insert(question.begin() + 1, {directory, frame.file});
  return looked_up(question, [&] { return search(masked_lines(path(), changed)); });
}

std::string quotable(std::string line) {
  std::ranges::replace(line, '\t', ' ');
  common::mask_secrets_in_source(line);
  line.erase(line.find_last_not_of(" \r") + 1);
  return line.erase(0, line.find_first_not_of(' '));
}

std::string source_line(const Frame& frame, const std::string& directory, uint64_t unix_ns) {
  if (!frame.source.empty()) return quotable(frame.source);
  const auto quote = [&](const Strings& lines) {
    return frame.line <= lines.size() ? Strings{quotable(lines[frame.line - 1])} : Strings{};
  };
  return first_or_none(search_source({lookup::kSourceLine, std::to_string(frame.line)}, frame,
                                     directory, unix_ns, quote));
}

std::string class_of(const Frame& frame, const std::string& directory, uint64_t unix_ns) {
  return first_or_none(
      search_source({"class", std::to_string(frame.line)}, frame, directory, unix_ns,
                    [&](const Strings& lines) { return enclosing_class(lines, frame.line); }));
}

}  // namespace gpushim
