#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/diagnosis/cause_table.h"
#include "tools/diagnosis/messages/known_message.h"
#include "tools/output/reference/reference.h"

namespace gpushim::reference {
namespace {

std::string paragraphs(std::string_view text) {
  constexpr size_t kWidth = 110;
  std::string out;
  for (const std::string& paragraph : split(text, '\n')) {
    if (paragraph.empty()) continue;
    std::string line;
    for (const std::string& word : split(paragraph, ' ')) {
      if (line.size() + word.size() >= kWidth && !line.empty())
        out += std::exchange(line, {}) + '\n';
      line += line.empty() ? word : ' ' + word;
    }
    out += line + "\n\n";
  }
  return out;
}

std::string table_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = replaced(cell, '|', "\\|");
  return "| " + joined(cells, " | ") + " |\n";
}

std::string table_head(const std::vector<std::string>& names) {
  return table_row(names) + '|' + joined(std::vector<std::string>(names.size(), "---"), "|") +
         "|\n";
}

std::string link(Cause cause) { return fmt::format("[{0}](#{0})", cause.id); }

// Messages that have the same causes share a row.
std::string index_of_messages() {
  std::vector<std::pair<std::string, std::vector<std::string>>> rows;
  for (const CauseRow& row : all_causes()) {
    for (const std::string_view message : row.messages) {
      std::vector<std::string> links;
      for (const CauseRow& other : all_causes()) {
        if (std::ranges::count(other.messages, message) != 0) links.push_back(link(other.cause));
      }
      if (links[0] != link(row.cause)) continue;
      const std::string causes = joined(links, ", ");
      auto found = std::ranges::find_if(rows, [&](auto& it) { return it.first == causes; });
      if (found == rows.end()) found = rows.insert(found, {causes, {}});
      found->second.push_back(fmt::format("`{}`", message));
    }
  }
  std::string out = table_head({"Message", "Possible causes"});
  for (const auto& [causes, messages] : rows) out += table_row({joined(messages, ", "), causes});
  return out + '\n';
}

std::string entry(const CauseRow& row) {
  std::string out = fmt::format("### {}\n\n{}", row.cause.id, paragraphs(row.meaning));
  if (!row.fix.empty()) out += paragraphs(fmt::format("**Fix:** {}", row.fix));
  const std::vector<Kind> kinds = kinds_of(row);
  if (kinds.empty()) return out;
  const bool has_fixes = std::ranges::any_of(kinds, [](auto& it) { return !it.fix.empty(); });
  const auto columns = [&](std::vector<std::string> cells) {
    cells.resize(has_fixes ? 3 : 2);
    return cells;
  };
  out += table_head(columns({"Kind", "Evidence", "Fix"}));
  for (const Kind& kind : kinds) {
    out += table_row(columns({fmt::format("`{}`", kind.id), kind.evidence, std::string(kind.fix)}));
  }
  return out + '\n';
}

}  // namespace

std::vector<Kind> kinds_of(const CauseRow& row) {
  std::vector<Kind> kinds;
  for (const KindRow& kind : row.kinds)
    kinds.push_back({kind.id, std::string(kind.evidence), kind.fix});
  for (const rules::KnownMessage& known : rules::known_messages()) {
    if (known.cause != row.cause) continue;
    kinds.push_back({known.kind,
                     fmt::format("`{}`{}. {}", replaced(known.messages[0], '*', ""),
                                 known.messages.size() > 1 ? " or similar" : "", known.meaning),
                     known.fix});
  }
  return kinds;
}

std::string errors_markdown() {
  std::string out;
  std::string_view library;
  for (const KnownError& error : known_errors()) {
    if (std::exchange(library, error.library) != error.library) {
      out += fmt::format("{}## {}\n\n{}", out.empty() ? "" : "\n", library,
                         table_head({"Number", "Name", "Means", "Next"}));
    }
    std::vector<std::string> numbers;
    for (const int32_t number : error.numbers) numbers.push_back(std::to_string(number));
    const bool has_cause = !error.cause.empty() && error.cause != Cause::kUnknown;
    out +=
        table_row({joined(numbers, ", "),
                   fmt::format("`{}`{}", joined(error.names, "`, `"),
                               error.message.empty() ? "" : fmt::format(": \"{}\"", error.message)),
                   std::string(error.meaning),
                   std::string(error.next_step) +
                       (has_cause ? fmt::format(" See [{0}](causes.md#{0}).", error.cause) : "")});
  }
  return out;
}

std::string causes_markdown() {
  std::string out = "## Find your message\n\n" + index_of_messages() + "## The causes\n\n";
  for (const CauseRow& row : all_causes()) out += entry(row);
  out.pop_back();
  return out;
}

}  // namespace gpushim::reference
