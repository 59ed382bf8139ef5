// Call stacks. A stack is the id of its innermost frame, and each frame names its caller, so stacks
// share their outer frames. A caller's id is always lower than its callee's.
//
// Version 1 keeps these records in sections. Later ones keep them as the cells of heap.h, which the
// reader turns back into these. So it is with kernels, launch sites and graph nodes.
#pragma once

#include "shim/format/layout.h"

namespace gpushim::format {

struct Stacks {
  Id native;
  Id python;
};

// A deeper stack loses its outer frames, and gets an outermost frame with no address or no code.
inline constexpr uint32_t kMaxStackDepth = 200;

struct ModuleRecord {
  static constexpr Section kSection = Section::kModules;
  Text path;
  Text build_id;
  // What the loader added to the addresses in the file.
  uint64_t load_bias;
  // With no build id, these are what tells that the file has changed since.
  uint64_t file_size;
  uint64_t modified_ns;
};

// The shim's own frames are left out.
struct NativeFrameRecord {
  static constexpr Section kSection = Section::kNativeFrames;
  // A return address: the call itself is at `address - 1`. For an instruction that a signal
  // interrupted, the shim adds 1 so that the same holds.
  uint64_t address;
  Id caller;
  Id module;
};

struct PythonCodeRecord {
  static constexpr Section kSection = Section::kPythonCodes;
  // As CPython stores them: code points of 1, 2 or 4 bytes each.
  Text name;
  Text file;
  // co_lnotab in 3.9 and co_linetable later, undecoded.
  Text line_table;
  uint32_t first_line;
  uint16_t name_width;
  uint16_t file_width;
};

struct PythonFrameRecord {
  static constexpr Section kSection = Section::kPythonFrames;
  Id code;
  Id caller;
  // The running instruction's offset in bytes, as `f_lasti` gives it; negative before the first.
  int32_t position;
};

}  // namespace gpushim::format
