// The shim's life in a process: it loads, idles until CUDA appears, and then traces.
#pragma once

namespace gpushim {

// Reads the settings, once. Other libraries' constructors can run
// before the shim's, so every way in calls this. Returns false if the shim is to do nothing.
bool load_shim();
// What that returned, or false before it has. Safe in a signal handler.
bool is_shim_active();

// Begins the trace, unless it has begun. Returns false if there is to be none.
bool start_tracing();

// Records the driver's path and version, if it has been loaded. The trace must have begun.
void describe_driver();

// The platform calls these. The first comes before it zeroes the per-process state.
void leave_parent_trace();
void forget_unloaded_code();

}  // namespace gpushim
