// The job's source files, as far as they are still what it ran.
#pragma once

#include "tools/base/lookups.h"
#include "tools/symbols/stack.h"

namespace gpushim {

using SourceSearch = std::function<Strings(const Strings& lines)>;

// What `search` finds in the frame's file. Empty if that is gone, or has changed since `unix_ns`.
// The question is its kind and all that the search depends on besides the file. A bundle keeps the
// answer, so that must hold no more of the file than the report needs. Secrets are masked first.
Strings search_source(Strings question, const Frame& frame, const std::string& directory,
                      uint64_t unix_ns, const SourceSearch& search);

// The frame's line, quotable. Empty likewise.
std::string source_line(const Frame& frame, const std::string& directory, uint64_t unix_ns);
// The class that the frame's function is a method of. Empty if there is none.
std::string class_of(const Frame& frame, const std::string& directory, uint64_t unix_ns);

// Trimmed, and with its secrets masked.
std::string quotable(std::string line);

}  // namespace gpushim
