#include "tools/output/text/page.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tools/base/escape.h"
#include "tools/base/words.h"

namespace gpushim {
namespace {

constexpr size_t kMargin = 9;
constexpr size_t kWidth = 100;
constexpr size_t kGap = 3;
constexpr size_t kIndent = 4;

size_t width_of(const Cell& cell) { return character_count(printable(cell.text)); }

}  // namespace

std::vector<size_t> column_starts(const std::vector<Row>& rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column + 1 < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  size_t start = 0;
  for (size_t& width : widths)
    width = std::exchange(start, start + width + (width != 0 ? kGap : 0));
  return widths;
}

Page::Page(std::ostream& out, bool colour, size_t columns)
    : out_(out), colour_(colour), width_(std::min(columns, kWidth)) {}

void Page::section(std::string_view label) {
  subsection(label);
  needs_gap_ = true;
}

void Page::subsection(std::string_view label) {
  label_ = label;
  margin_ = kMargin;
}

std::string Page::styled(std::string_view safe_text, Style style) const {
  constexpr std::array kCodes = {"", "\x1b[1m", "\x1b[2m", "\x1b[1;31m", "\x1b[33m", "\x1b[36m"};
  if (!colour_ || style == Style::kPlain || safe_text.empty()) return std::string(safe_text);
  return kCodes.at(static_cast<size_t>(style)) + std::string(safe_text) + "\x1b[0m";
}

void Page::write(const std::string& styled_text) {
  if (std::exchange(needs_gap_, false)) out_ << '\n';
  out_ << styled(label_, Style::kStrong);
  out_ << std::string(margin_ - std::min(margin_, label_.size()), ' ') << styled_text << '\n';
  label_.clear();
}

void Page::paragraph(std::string_view text, Style style) {
  std::string current;
  for (const std::string& word : split(printable(text), ' ')) {
    if (!current.empty() &&
        margin_ + character_count(current) + 1 + character_count(word) > width_) {
      write(styled(current, style));
      current.clear();
    }
    current += current.empty() ? word : " " + word;
  }
  if (!current.empty()) write(styled(current, style));
}

void Page::line(std::string_view text, Style style) { write(styled(printable(text), style)); }

void Page::table(std::span<const Row> rows, const std::vector<size_t>& starts) {
  for (const Row& row : rows) {
    std::string text;
    size_t used = 0;
    for (size_t column = 0; column < row.size(); ++column) {
      const size_t width = width_of(row[column]);
      if (width == 0) continue;
      size_t start = starts[column];
      // A table outside any section is for grep and awk too, so its rows stay whole.
      if (margin_ != 0 && used != 0 && column + 1 == row.size() &&
          margin_ + start + width > width_) {
        write(std::exchange(text, {}));
        used = 0;
        start = kIndent;
      }
      text +=
          std::string(start - used, ' ') + styled(printable(row[column].text), row[column].style);
      used = start + width;
    }
    write(text);
  }
}

}  // namespace gpushim
