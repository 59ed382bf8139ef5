#pragma once

#include "shim/objects/contexts.h"

namespace gpushim {

// Forgets a context that the driver has destroyed, and all that went with it.
void end_context(objects::Context& context);

}  // namespace gpushim
