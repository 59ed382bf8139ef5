#pragma once

namespace gpushim::platform {

// Call when a library has been unloaded.
void forget_unwind_tables();

}  // namespace gpushim::platform
