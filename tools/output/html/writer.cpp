#include <algorithm>

#include "tools/base/escape.h"
#include "tools/base/words.h"
#include "tools/output/html/sections.h"
#include "tools/symbols/user_code.h"

namespace gpushim::html {

std::string Writer::text(std::string_view bytes) const {
  const size_t longest = std::max<size_t>(8 * room, 80);
  return clipped(printable(bytes.substr(0, 4 * longest + 4)), longest);
}

std::vector<std::string> Writer::texts(const std::vector<std::string>& lines) const {
  std::vector<std::string> kept(std::min(lines.size(), room));
  for (size_t index = 0; index < kept.size(); ++index) kept[index] = text(lines[index]);
  return kept;
}

size_t Writer::Unique::index_of(const std::string& value) {
  const auto [known, is_new] = indexes.try_emplace(value, values.size());
  if (is_new) values.push_back(value);
  return known->second;
}

size_t Writer::name(std::string_view bytes) { return names_.index_of(text(bytes)); }

const std::string& Writer::source(const Frame& frame) {
  const auto [known, is_new] = sources_.try_emplace({frame.file, frame.line});
  if (is_new) known->second = text(source_line(frame, process.directory, process.began_unix_ns));
  return known->second;
}

std::vector<std::string> Writer::frames(const std::vector<Frame>& all,
                                        const std::vector<Frame>& own) {
  std::vector<std::string> indexes;
  for (const Frame& frame : all) {
    if (indexes.size() == room) break;
    JsonObject object;
    object.text("place", text(place_text(frame, process.directory)));
    if (!frame.module.empty() && !frame.file.empty()) {
      object.text("module", frame.is_inlined ? "inlined" : text(base_name(frame.module)));
    }
    const auto is_same = [&](const Frame& other) {
      return other.line == frame.line && other.offset == frame.offset && other.file == frame.file;
    };
    if (std::any_of(own.begin(), own.end(), is_same)) {
      object.raw("own", "true").text("source", source(frame));
    }
    indexes.push_back(std::to_string(frames_.index_of(object.json())));
  }
  return indexes;
}

size_t Writer::stack(const Stack& stack) {
  const auto [known, is_new] = stack_indexes_.try_emplace(stack, stacks_.size());
  if (!is_new) return known->second;
  const std::vector<Frame> own = user_frames(stack);
  JsonObject object;
  object.text("place", text(process.place(stack)))
      .text("source", own.empty() ? "" : source(own[0]));
  object.raw("inferred", stack.python_inferred ? "true" : "false");
  object.array("python", frames(stack.python_frames(), own));
  stacks_.push_back(object.array("native", frames(stack.native_frames(), own)).json());
  return known->second;
}

void Writer::add_tables(JsonObject& data) const {
  data.texts("names", names_.values).array("frames", frames_.values).array("stacks", stacks_);
}

}  // namespace gpushim::html
