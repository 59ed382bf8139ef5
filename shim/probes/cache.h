#pragma once

namespace gpushim::probes {

// Notes the state of the driver's cache of compiled PTX. Call when a load or a handle has failed.
void note_jit_cache();

}  // namespace gpushim::probes
