// Whether files can be kept in a folder, such as the driver's cache of compiled PTX. The shim asks
// at a failure, and `gpushim doctor` before a job. Nothing on disk changes, and nor does errno.
#pragma once

#include "shim/common/run_folder.h"
#include "shim/format/evidence.h"

namespace gpushim::common {

struct FolderCheck {
  format::CacheState state;
  // The file or folder at fault, and what is wrong with it: "Permission denied", "user 0".
  Path culprit;
  std::array<char, 64> reason;
};

// Returns false if the cache is turned off, or has no home to be in.
bool find_jit_cache(Path& folder);

// Missing folders can be made, so the nearest that exists decides.
void check_folder(const Path& folder, FolderCheck& check);

}  // namespace gpushim::common
