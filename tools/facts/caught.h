// Exceptions that did not end Python by themselves, and which of them the process never got over.
#pragma once

#include <vector>

#include "tools/facts/exception.h"
#include "tools/symbols/symbols.h"

namespace gpushim {

struct Ending;

// All those of one kind.
struct Caught {
  format::Sighting sighting{};
  uint64_t count = 0;
  // The latest that the trace describes, and what that was raised from.
  ExceptionChain latest;
  ExceptionChain first;
  format::Time last = 0;
  // Of the latest, as in format::Occurrence.
  uint32_t traceback_depth = 0;
};

const char* sighting_name(format::Sighting sighting);

// The latest last.
std::vector<Caught> find_caught(const Trace& trace, TraceSymbols& symbols);

// Null if it got over them all. `ending` has Python's own last exception, if there was one.
const Caught* find_unrecovered(const Trace& trace, const std::vector<Caught>& caught,
                               const Ending& ending);

}  // namespace gpushim
