#include "tools/symbols/call_path.h"

#include <algorithm>

#include "tools/base/words.h"
#include "tools/symbols/names.h"
#include "tools/symbols/user_code.h"

namespace gpushim {
namespace {

std::string native_name(const Frame& frame) {
  if (!frame.function.empty()) return short_function_name(frame.function);
  return "[" + std::string(frame.module.empty() ? "unknown" : base_name(frame.module)) + "]";
}

}  // namespace

std::vector<CallStep> call_path(const Stack& stack, const std::string& directory) {
  std::vector<CallStep> path;
  for (const Frame& frame : stack.native_frames()) {
    if (stack.python != nullptr && is_interpreter(frame)) break;
    std::string name = native_name(frame);
    // A stripped library would otherwise be a tower of its own name.
    const bool is_repeat = frame.function.empty() && !path.empty() && path.back().name == name;
    if (!is_repeat) path.push_back({std::move(name), false});
  }
  for (const Frame& frame : stack.python_frames()) {
    path.push_back({place_text(frame, directory), true});
  }
  if (stack.is_dropped) path.push_back({kDroppedText, false});
  std::reverse(path.begin(), path.end());
  return path;
}

}  // namespace gpushim
