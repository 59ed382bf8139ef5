// The exception that ends a Python program.
#pragma once

#include "shim/probes/python_api.h"

namespace gpushim::probes::python {

// Records it with those that it was raised from, unless the program or a prompt has caught it.
// None of the program's code is run.
void record_if_uncaught(Reference exception);

}  // namespace gpushim::probes::python
