// Lays out text for a terminal. Everything passes through printable() here, so no other code needs
// to think about what a trace's strings hold.
#pragma once

#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpushim {

enum class Style { kPlain, kStrong, kFaint, kBad, kNotable, kCommand };

struct Cell {
  std::string text;
  Style style = Style::kPlain;
};
using Row = std::vector<Cell>;

// Where each column starts. One that is empty throughout takes no room, and a row's last cell
// pushes no other row's aside.
std::vector<size_t> column_starts(const std::vector<Row>& rows);

// Sections of lines, each with its label in the left margin.
class Page {
 public:
  // Lines are at most 100 columns wide, however wide the screen.
  Page(std::ostream& out, bool colour, size_t columns = SIZE_MAX);

  // The label goes on the next line that is written; a section with no lines does not appear.
  void section(std::string_view label);
  // The same, with no blank line before it.
  void subsection(std::string_view label);
  // Wrapped between words.
  void paragraph(std::string_view text, Style style = Style::kPlain);
  // Never wrapped, so that it can be copied.
  void line(std::string_view text, Style style = Style::kPlain);
  // A row of one cell is a note under the row above, and takes no part in the columns.
  void table(const std::vector<Row>& rows) { table(rows, column_starts(rows)); }
  // Part of a table, lined up by the `starts` of the whole. A last cell that would run off the page
  // goes under its row.
  void table(std::span<const Row> rows, const std::vector<size_t>& starts);

 private:
  std::string styled(std::string_view safe_text, Style style) const;
  void write(const std::string& styled_text);

  std::ostream& out_;
  bool colour_;
  size_t width_;
  std::string label_;
  bool needs_gap_ = false;
  // Lines before the first section start at the left edge.
  size_t margin_ = 0;
};

}  // namespace gpushim
