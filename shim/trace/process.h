// The process's own record, and notes about it.
#pragma once

#include <string_view>

#include "shim/format/process.h"

namespace gpushim::trace {

// Records who this process is, with its settings and environment.
void begin_process(format::Time loaded);

// Null until the trace has begun.
format::ProcessRecord* process();

// False also in a child that shares its parent's memory.
bool has_own_trace();

// Programs rename their workers at any time, so call this whenever it is cheap to.
void note_title();

// The caller completes it by writing its event. Safe in a signal handler.
format::SignalRecord& begin_signal(int32_t number, int32_t pid, const format::ShortName& name);

// Safe in a signal handler. It does nothing in a process with no trace, or in a child that shares
// its parent's memory.
void end_process(format::Ending ending, int32_t code);

struct Note {
  format::NoteKind kind;
  std::string_view name = {};
  std::string_view value = {};
  std::string_view detail = {};
  int64_t number = 0;
  format::Stacks stacks = {};
};
// A note that repeats an earlier one, its stacks aside, is left out. Returns its id, or 0.
format::Id add_note(const Note& note);
void replace_note_value(format::Id note, std::string_view value);

}  // namespace gpushim::trace
