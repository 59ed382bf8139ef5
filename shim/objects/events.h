// The point in a stream that each of the driver's events stands for.
#pragma once

#include "shim/objects/streams.h"

namespace gpushim::objects {

// All zero if the event proves nothing.
StreamPoint point_of(CUevent event);

// An event stands for nothing while it is being recorded, nor after two recordings that overlapped,
// since either may have come last. `end_recording` takes what `begin_recording` gave.
uint64_t begin_recording(CUevent event);
void end_recording(CUevent event, uint64_t ticket, const StreamPoint& point);

// The event is about to be recorded in a way that proves nothing, as by a launch attribute.
inline void clear_event(CUevent event) { end_recording(event, begin_recording(event), {}); }

// A graph or another process may record the event at any time from now on, unseen.
void distrust_event(CUevent event);

void forget_event(CUevent event);

}  // namespace gpushim::objects
