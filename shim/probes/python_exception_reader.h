// What a Python exception says, and where it was raised. None of the program's code is run.
#pragma once

#include "shim/format/exceptions.h"
#include "shim/objects/thread.h"
#include "shim/probes/python_api.h"

namespace gpushim::probes::python {

// Of exceptions that were raised from one another.
inline constexpr size_t kLongestChain = 4;

// The one that the thread is handling, if any.
Reference handled_exception();
// What Python's own traceback would show before it.
Reference raised_from(const Reference& exception);
bool has_ended_thread(const Reference& traceback);

// Where TensorFlow, Triton and most others keep their message; or else the longest argument.
Reference own_message(const Reference& exception);
// Puts the message in that note when Python comes to print it.
void await_message(const Reference& exception, format::Id note);

format::Stacks record_traceback(const Reference& exception, trace::Pins& pins);
// Only for the one that the thread is handling.
void describe_handled(const Reference& exception, format::Occurrence& occurrence);

struct Identity {
  uint64_t kind;
  format::Sighting sighting;
};

Identity identify(const Reference& exception, const Reference& traceback);

}  // namespace gpushim::probes::python
