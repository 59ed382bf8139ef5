#pragma once

namespace gpushim::probes {

// If Python is running, arranges to record the exception that ends it. The trace must have begun.
void watch_python_exit();

}  // namespace gpushim::probes
