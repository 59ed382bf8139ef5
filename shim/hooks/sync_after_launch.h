// GPUSHIM_BLAME=sync.
#pragma once

#include "shim/hooks/call.h"

namespace gpushim {

// Waits for the operation, and records a fault against it. A blind wait would deadlock NCCL and any
// kernel that needs later work, so this polls, and past a deadline leaves it among the suspects.
void sync_after_launch(const Call& call, objects::Stream& stream,
                       const format::EventRecord& operation);

}  // namespace gpushim
