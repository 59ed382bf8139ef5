// A notebook runs each cell under the name of a temporary file that is never written.
#pragma once

#include "shim/probes/python_api.h"

namespace gpushim::probes::python {

// Call as Python is about to run code. If that is a cell's, this records its number.
void note_running(const Reference& code);

// Records the number and the text of the cells that have been in a stack since the last call.
void record_notebook_cells();

}  // namespace gpushim::probes::python
