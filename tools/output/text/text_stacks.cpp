#include <fmt/core.h>

#include <algorithm>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/output/text/text_sections.h"
#include "tools/symbols/user_code.h"

namespace gpushim::text {
namespace {

constexpr size_t kLongestSource = 84;
constexpr size_t kCallersShown = 2;

std::string source_of(const View& view, const Frame& frame) {
  return clipped(source_line(frame, view.process.directory, view.process.began_unix_ns),
                 kLongestSource);
}

std::string native_text(const View& view, const Frame& frame) {
  const std::string origin = frame.is_inlined ? "inlined" : std::string(base_name(frame.module));
  const std::string place = place_text(frame, view.process.directory);
  return frame.file.empty() ? place : fmt::format("{} ({})", place, origin);
}

}  // namespace

std::string source_text(const View& view, const Stack& stack, size_t depth) {
  const std::vector<Frame> frames = user_frames(stack);
  return depth < frames.size() ? source_of(view, frames[depth]) : "";
}

void add_frames(const View& view, const Stack& stack, std::vector<Row>& rows) {
  if (stack.python != nullptr) {
    rows.push_back(
        {{stack.python_inferred ? "    Python, inferred from another thread:" : "    Python:",
          Style::kFaint}});
  }
  for (const Frame& frame : stack.python_frames()) {
    rows.push_back({{"      " + place_text(frame, view.process.directory)}});
  }
  if (stack.native != nullptr) rows.push_back({{"    Native:", Style::kFaint}});
  for (const Frame& frame : stack.native_frames())
    rows.push_back({{"      " + native_text(view, frame)}});
}

void write_stack(const View& view, const Stack& stack) {
  const std::vector<Frame> frames = user_frames(stack);
  std::vector<Row> rows;
  for (size_t index = 0; index < std::min(frames.size(), 1 + kCallersShown); ++index) {
    const std::string place = index == 0
                                  ? view.process.place(stack)
                                  : "from " + place_text(frames[index], view.process.directory);
    rows.push_back({{place, index == 0 ? Style::kStrong : Style::kFaint},
                    {source_of(view, frames[index]), index == 0 ? Style::kPlain : Style::kFaint}});
  }
  if (view.full) add_frames(view, stack, rows);
  view.page.table(rows);
}

void write_remainder(const View& view, size_t hidden, std::string_view singular,
                     std::string_view plural) {
  if (hidden == 0) return;
  view.page.line(fmt::format("... and {}; --full shows all", counted(hidden, singular, plural)),
                 Style::kFaint);
}

}  // namespace gpushim::text
