#pragma once

namespace gpushim::probes {

// If Python is running, arranges to record its exceptions. In a process with no trace, the first
// begins one.
void watch_python_exit();

// At each thread's first call, since it may be a daemon that runs on while Python shuts down.
void watch_python_thread();

}  // namespace gpushim::probes
