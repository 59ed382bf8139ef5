// What kind of program the shim finds itself in.
#pragma once

namespace gpushim::platform {

// Call as the shim loads, with what `main` will get.
void recognise_program(int count, char** arguments);

// A program may overwrite its arguments with a title, so this is told from those that it began
// with.
bool is_multiprocessing_worker();

// Whether the code is CPython's own, which calls the system only outside signal handlers.
bool is_in_interpreter(const void* address);

}  // namespace gpushim::platform
