#pragma once

namespace gpushim::platform {

// Finds the functions behind the shim's _exit and exec family. A child of vfork cannot.
void find_ending_functions();

// Records the crashes that the program has no handler for, and survives a truncated trace.
void watch_crashes();

}  // namespace gpushim::platform
