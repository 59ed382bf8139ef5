// The exception that ends a Python program.
#pragma once

#include "shim/probes/python_api.h"

namespace gpushim::probes::python {

// Records it with those that it was raised from, unless the program or a prompt has caught it.
// None of the program's code is run.
void record_if_uncaught(Reference exception);

// Records the exception that the thread is handling, if this is the start of its traceback.
void record_if_reported(Object* traceback);
// The same, if it has reached the outermost frame of a thread.
void record_if_it_ended_thread();

}  // namespace gpushim::probes::python
