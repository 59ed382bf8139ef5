#include "tools/symbols/stack.h"

#include "shim/format/stacks.h"
#include "tools/symbols/names.h"

namespace gpushim {
namespace {

// Only a damaged trace has a longer chain.
constexpr size_t kMaxCalls = format::kMaxStackDepth + 1;

}  // namespace

const std::vector<Frame>& Module::frames_at(uint64_t offset) {
  std::vector<Frame>& frames = frames_[offset];
  if (!frames.empty()) return frames;
  if (!is_opened_) debug_info_ = os::DebugInfo::open(identity_);
  is_opened_ = true;
  for (const os::SourcePlace& place :
       debug_info_ != nullptr ? debug_info_->places(offset) : std::vector<os::SourcePlace>(1)) {
    frames.push_back({demangled(place.function), place.file, place.line, path(), offset, true});
  }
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
