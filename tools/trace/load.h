#pragma once

#include <string>

#include "tools/platform/host.h"
#include "tools/trace/trace.h"

namespace gpushim {

// Reads what can be recovered, from a finished trace or a live one. If that is nothing, throws
// std::runtime_error with the reason, which does not name the file.
Trace load_trace(const std::string& path);

// The same, with only the latest events.
inline constexpr size_t kEventsAtEnd = 2048;
Trace load_end_of_trace(const std::string& path);

// False if the open bundle holds only its end, which load_trace() then gives.
bool has_whole_trace(const std::string& path);
// The present; or for a trace in a bundle, when it was copied.
os::Instant time_of_reading(const std::string& path);

// Far cheaper, and throws likewise.
format::ProcessRecord load_process_record(const std::string& path);

// Likewise. False only if nothing in it could be the cause of a failure.
bool shows_trouble(const std::string& path);

// By its first bytes, whatever its version. One whose writer died before the header counts too.
enum class TraceFile { kOther, kLive, kFinished };
TraceFile identify_trace(const std::string& path);

// Fills in how the process ended, unless the shim has or the trace is still being written.
void record_ending(const std::string& path, format::Ending ending, int32_t code, format::Time time);
// Fills in ProcessRecord::memory_kills, unless the trace is still being written.
void record_memory_kills(const std::string& path, uint32_t kills);
// Likewise.
void record_command_succeeded(const std::string& path);

}  // namespace gpushim
