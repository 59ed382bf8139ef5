#pragma once

namespace gpushim::platform {

// Call as the shim loads, before the program can have reused descriptor 2.
void note_standard_error();

}  // namespace gpushim::platform
