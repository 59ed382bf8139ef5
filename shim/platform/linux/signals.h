// The signals that end a process. The shim's handlers stand in for their default action. They also
// go before the program's own for SIGBUS, which a truncated trace raises, and for those that ask a
// process to end.
//
// The program is never shown them. A JVM would take one for the program's and pass it a
// fault instead of writing its crash log, and other runtimes install theirs only over the default.
#pragma once

#include <csignal>

namespace gpushim::platform {

using SignalHandler = void(int, siginfo_t*, void*);

// Finds the functions behind the shim's sigaction and signal. A signal handler cannot.
void find_signal_functions();

void take_crash_signals(SignalHandler* handler);
void take_termination_signals(SignalHandler* handler);
// Puts back what the program had asked for.
void return_signals();

// For the handlers.
bool has_programs_handler(int number);
// Returns false if the program has none of its own.
bool call_programs_handler(int number, siginfo_t* info, void* context);
void restore_default_action(int number);
void raise_with_default_action(int number);
// Unwinding needs about 12 KiB, and a program's signal stack can be as small as 2 KiB.
bool has_stack_to_spare();

}  // namespace gpushim::platform
