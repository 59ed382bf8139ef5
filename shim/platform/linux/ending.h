#pragma once

namespace gpushim::platform {

// Finds the functions behind the shim's _exit and exec family. A child of vfork cannot.
void find_ending_functions();

// The same for `kill` and the `wait` family, which a signal handler cannot.
void find_functions_for_children();
void find_abort();

// Records the signals that ask the process to end, and then lets them take their course.
void watch_terminations();

// Records the crashes that the program has no handler for, and survives a truncated trace.
void watch_crashes();

}  // namespace gpushim::platform
