#pragma once

namespace gpushim::platform {

// Call as the shim loads.
void find_getenv();

}  // namespace gpushim::platform
