#pragma once

#include <span>

#include "shim/format/evidence.h"

namespace gpushim::probes {

// Fills the start of `targets` with the architectures that a fatbin, a cubin or PTX text is for,
// without repeats. The image must be one that the driver has itself been able to read.
void read_image_targets(const void* image, std::span<format::ImageTarget> targets);

}  // namespace gpushim::probes
