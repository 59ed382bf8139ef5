#pragma once

#include "shim/platform/windows/win32.h"

namespace gpushim::platform {

// Until this is called with null, the thread's stacks start where an exception arose.
void unwind_from(const CONTEXT* context);

}  // namespace gpushim::platform
