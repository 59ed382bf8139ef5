#pragma once

namespace gpushim::platform {

// Forgets all that is known by address, if a library has been unloaded since the last call.
void notice_unloads();

}  // namespace gpushim::platform
