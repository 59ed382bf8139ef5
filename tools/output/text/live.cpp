#include "tools/output/text/live.h"

#include <sstream>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/output/text/text.h"

namespace gpushim {
namespace {

// A colour's code takes no room.
std::string within(std::string_view line, size_t columns) {
  std::string kept;
  size_t used = 0;
  bool is_in_code = false;
  for (const char byte : line) {
    is_in_code |= byte == '\x1b';
    const bool starts_character = !is_in_code && (byte & 0xC0) != 0x80;
    if (starts_character) ++used;
    if (is_in_code || used <= columns) kept += byte;
    is_in_code &= byte != 'm';
  }
  return kept;
}

size_t width_of(const std::vector<Row>& rows) {
  size_t last = 0;
  for (const Row& row : rows) last = std::max(last, character_count(row.back().text));
  return column_starts(rows).back() + last;
}

std::vector<Row> table_of(const std::vector<view::LiveRow>& live, size_t columns) {
  std::vector<Row> rows(1);
  for (const char* title :
       {"PROCESS", "LAUNCHES", "PER SECOND", "COLLECTIVES", "GPU MEMORY", "DOING", "LINE"})
    rows[0].push_back({title, Style::kStrong});
  for (const view::LiveRow& each : live) {
    rows.push_back({{each.names, each.is_at_fault ? Style::kBad : Style::kPlain},
                    {each.launches},
                    {each.rate},
                    {each.collectives},
                    {each.memory},
                    {each.doing},
                    {each.place}});
  }
  // On a narrow screen the line matters more than these.
  constexpr size_t kRate = 2, kCollectives = 3, kMemory = 4;
  if (std::ranges::all_of(live, &std::string::empty, &view::LiveRow::collectives))
    rows[0][kCollectives] = {};
  if (width_of(rows) > columns) {
    for (Row& row : rows)
      row[kMemory].text.resize(std::min(row[kMemory].text.find(" of "), row[kMemory].text.size()));
  }
  for (const size_t column : {kRate, kCollectives}) {
    if (width_of(rows) <= columns) break;
    for (Row& row : rows) row[column] = {};
  }
  if (width_of(rows) > columns) {
    for (Row& row : rows) row.back().text = base_name(row.back().text);
  }
  return rows;
}

}  // namespace

std::vector<std::string> live_screen(const Report& report, const std::string& note,
                                     view::LiveTable& table, os::TerminalSize size, bool colour) {
  std::ostringstream text;
  Page top(text, colour, size.columns);
  const Process& subject = report.subject();
  top.line(fmt::format("{} at {}", subject.name(), view::date_text(os::now().unix_ns)),
           Style::kStrong);
  top.line(run_text(report), Style::kFaint);
  top.paragraph(note, Style::kNotable);
  if (!report.verdict.is_healthy()) write_answer(report, top);
  text << '\n';

  constexpr size_t kLeastRows = 2;
  const size_t lines_above = std::ranges::count(text.str(), '\n');
  const size_t room = std::max<size_t>(kLeastRows, saturating_sub(size.rows, lines_above + 3));
  std::vector<view::LiveRow> live = table.rows(report, room);
  const size_t hidden = saturating_sub(live.size(), room);
  live.resize(live.size() - hidden);
  Page bottom(text, colour);
  bottom.table(table_of(live, size.columns));
  if (hidden != 0)
    bottom.line(fmt::format("... and {}", counted(hidden, "more row")), Style::kFaint);

  std::vector<std::string> lines = split(text.str(), '\n');
  if (lines.back().empty()) lines.pop_back();
  lines.resize(std::min(lines.size(), size.rows - 1));
  for (std::string& line : lines) line = within(line, size.columns);
  return lines;
}

}  // namespace gpushim
