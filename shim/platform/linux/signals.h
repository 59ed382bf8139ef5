// The crash signals. The shim's handler stands in for their default action, and goes before the
// program's own handler for SIGBUS, which a truncated trace raises.
//
// The program is never shown that handler. A JVM would take it for the program's and pass it a
// fault instead of writing its crash log, and other runtimes install theirs only over the default.
#pragma once

#include <csignal>

namespace gpushim::platform {

using SignalHandler = void(int, siginfo_t*, void*);

// Finds the functions behind the shim's sigaction and signal. A signal handler cannot.
void find_signal_functions();

void take_crash_signals(SignalHandler* handler);
// Puts back what the program had asked for.
void return_crash_signals();

// For the handler. Returns false if the program has none of its own.
bool call_programs_handler(int number, siginfo_t* info, void* context);
void restore_default_action(int number);

}  // namespace gpushim::platform
