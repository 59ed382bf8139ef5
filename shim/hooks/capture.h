// Stream capture: work that a capturing stream takes does not run, and becomes a graph's node.
#pragma once

#include <optional>

#include "shim/objects/streams.h"

namespace gpushim {

extern uint32_t captures_in_progress;

inline bool is_any_stream_capturing() { return load_relaxed(captures_in_progress) != 0; }

// A stream joins and leaves a capture in several ways, so the driver is asked.
std::optional<uint64_t> ask_for_capture(const objects::Stream& stream);

// The id of the capture that the stream is in.
inline std::optional<uint64_t> capture_of(const objects::Stream& stream) {
  return is_any_stream_capturing() ? ask_for_capture(stream) : std::nullopt;
}

// No capture begins while this is held.
extern Lock capture_gate;

}  // namespace gpushim
