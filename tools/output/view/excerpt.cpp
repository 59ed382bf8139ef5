#include "tools/output/view/excerpt.h"

#include "shim/common/privacy.h"
#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/symbols/source.h"
#include "tools/symbols/user_code.h"

namespace gpushim::view {
namespace {

Strings indented_line(const Strings& lines, uint32_t number) {
  if (number > lines.size()) return {};
  std::string text = lines[number - 1];
  common::mask_secrets_in_source(text);
  return {replaced(text.erase(text.find_last_not_of(" \t\r") + 1), '\t', "    ")};
}

}  // namespace

Excerpt excerpt(const Process& process, const Stack& stack) {
  constexpr uint32_t kBefore = 3;
  constexpr uint32_t kAfter = 2;
  const std::optional<Frame> frame = user_frame(stack);
  if (!frame || frame->line == 0 || frame->line > UINT32_MAX / 2) return {};
  const Strings cell = process.cell_lines(*frame);
  const auto text_of = [&](uint32_t number) {
    const auto quote = [&](const Strings& lines) { return indented_line(lines, number); };
    const Strings answer =
        !cell.empty() ? quote(cell)
                      : search_source({lookup::kSourceLine, std::to_string(number), "indented"},
                                      *frame, process.directory, process.began_unix_ns, quote);
    return answer.empty() ? "" : answer[0];
  };
  if (text_of(frame->line).empty()) return {};
  Excerpt found = {frame->line > kBefore ? frame->line - kBefore : 1, frame->line, {}};
  for (uint32_t number = found.first; number <= found.marked + kAfter; ++number) {
    found.lines.push_back(text_of(number));
    if (found.lines[0].empty()) {
      found.lines.clear();
      ++found.first;
    }
  }
  while (!found.lines.empty() && found.lines.back().empty()) found.lines.pop_back();
  return found;
}

}  // namespace gpushim::view
