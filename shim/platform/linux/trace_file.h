#pragma once

namespace gpushim::platform {

bool is_in_trace(const void* address);

// Puts blank memory where the trace was, so that pointers into it stay good, and gives up the lock.
// Safe in a signal handler.
void detach_trace();

}  // namespace gpushim::platform
