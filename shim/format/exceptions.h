// Exceptions that a program caught, or that ended a thread. The one that ends Python is a note.
#pragma once

#include "shim/format/heap.h"

namespace gpushim::format {

// How the shim came to know of it.
enum class Sighting : uint32_t {
  // Python code read its traceback while handling it, as it does to log it or to pass it on.
  kReported = 1,
  kEndedThread,
  // A framework's C++ threw it. Nothing shows what became of it.
  kThrown,
  // It reached std::terminate.
  kTerminated,
};

// The type of a C++ exception is mangled. Both are texts in the heap.
struct Raised {
  Ref type;
  Ref message;
  Stacks stacks;
};

struct Occurrence {
  Time time;
  uint32_t thread;
  // How many of the exception's innermost Python frames are its traceback. The rest called the
  // frame that caught it. Zero stands for all.
  uint32_t traceback_depth;
  Raised exception;
  // The first of the chain that it was raised from, if any.
  Raised origin;
};

// All those of one type and sighting that were raised at one place. When records run out, the kind
// that has been quiet for longest gives up its own.
struct ExceptionRecord {
  static constexpr Section kSection = Section::kExceptions;
  // Zero while the record changes hands.
  Sighting sighting;
  uint32_t reserved;
  uint64_t count;
  Time last;
  // Of a flood, not every one is described. The latest that was is `latest[described % 2]`.
  uint64_t described;
  Occurrence first;
  std::array<Occurrence, 2> latest;
};

}  // namespace gpushim::format
