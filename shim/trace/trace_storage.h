// What each platform does for the folder that holds the trace.
#pragma once

#include <cstdint>

namespace gpushim::platform {

// Makes room for a new trace in the default folder, with a trace::Pruner. Returns true if that has
// dropped traces of this very run.
bool prune_default_folder(const char* run_folder, uint64_t incoming_bytes);

// map_new_trace leaves kUnfinishedSuffix on the file's name, and this takes it off once the header
// is written. So a kill at any moment leaves no file that is named as a trace and does not open.
void reveal_trace(const char* run_folder);

}  // namespace gpushim::platform
