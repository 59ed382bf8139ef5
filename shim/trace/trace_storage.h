// What each platform does for the folder that holds the trace.
#pragma once

#include "shim/common/storage/tidier.h"

namespace gpushim::platform {

// Tidier::make_room, leaving the thread's last error as it was.
common::Thinning make_room(common::Tidier& tidier, const char* run, uint64_t incoming_bytes);

// map_new_trace leaves kUnfinishedSuffix on the file's name, and this takes it off once the header
// is written. So a kill at any moment leaves no file that is named as a trace and does not open.
void reveal_trace(const char* run_folder);

}  // namespace gpushim::platform
