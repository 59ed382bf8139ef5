// GPUSHIM_BLAME=markers. After each operation the stream writes the epoch to a word of host memory,
// which can still be read once the context has broken.
#pragma once

#include "shim/objects/streams.h"

namespace gpushim {

// If this returns true, call `end_marked_operation` when the driver returns. In between, other
// threads' operations keep off the stream: one that came before the marker would hold it back, and
// make an innocent operation look like the one that failed.
bool begin_marked_operation(objects::Stream& stream);
void end_marked_operation(objects::Stream& stream, format::EventRecord& operation);

// Reads the markers of every stream, and declares those of broken contexts final.
void read_final_markers();

}  // namespace gpushim
