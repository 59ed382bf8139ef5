// Turns a trace's heap into the tables of the model, and its Refs into their ids.
#pragma once

#include <span>

#include "tools/trace/trace.h"

namespace gpushim {

// Call once the trace's other records are read. What was lost becomes format::kLost; a stack is
// lost whole, and a graph keeps its newest nodes after one that stands for the rest.
void unpack_heap(std::span<const format::Cell> cells, Trace& trace);

}  // namespace gpushim
