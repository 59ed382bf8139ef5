#include "tools/symbols/stack.h"

#include "shim/format/stacks.h"
#include "tools/base/lookups.h"
#include "tools/symbols/names.h"

namespace gpushim {
namespace {

// Only a damaged trace has a longer chain.
constexpr size_t kMaxCalls = format::kMaxStackDepth + 1;

}  // namespace

const std::vector<Frame>& Module::frames_at(uint64_t offset) {
  std::vector<Frame>& frames = frames_[offset];
  if (!frames.empty()) return frames;
  const Strings question = {lookup::kNativeFrames,
                            identity_.path,
                            identity_.build_id,
                            std::to_string(identity_.file_size),
                            std::to_string(identity_.modified_ns),
                            std::to_string(offset)};
  const Strings places = looked_up(question, [&] {
    if (!is_opened_) debug_info_ = os::DebugInfo::open(identity_);
    is_opened_ = true;
    Strings found;
    if (debug_info_ == nullptr) return found;
    for (const auto& [function, file, line] : debug_info_->places(offset))
      found.insert(found.end(), {function, file, std::to_string(line)});
    return found;
  });
  for (size_t at = 0; at + 3 <= places.size(); at += 3) {
    frames.push_back({demangled(places[at]), places[at + 1],
                      static_cast<uint32_t>(number_at(places, at + 2)), path(), offset, true});
  }
  if (frames.empty()) frames.push_back({"", "", 0, path(), offset});
  frames.back().is_inlined = false;
  return frames;
}

std::vector<Frame> Stack::native_frames() const {
  std::vector<Frame> frames;
  const NativeCall* call = native;
  for (size_t depth = 0; call != nullptr && depth < kMaxCalls; call = call->caller, ++depth) {
    const std::vector<Frame>& here = call->module->frames_at(call->offset);
    frames.insert(frames.end(), here.begin(), here.end());
  }
  return frames;
}

std::vector<Frame> Stack::python_frames() const {
  std::vector<Frame> frames;
  for (const PythonCall* call = python; call != nullptr && frames.size() < kMaxCalls;
       call = call->caller) {
    frames.push_back({*call->function, *call->file, call->line, {}, 0, false, *call->source});
  }
  return frames;
}

}  // namespace gpushim
