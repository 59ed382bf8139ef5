#pragma once

namespace gpushim::probes {

// If Python is running, arranges to record the exception that ends it. The trace must have begun.
void watch_python_exit();

// At each thread's first call, since it may be a daemon that runs on while Python shuts down.
void watch_python_thread();

}  // namespace gpushim::probes
