// Ends as a Go program does, and has the function that cgo exports.
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/e2e/client/gpu.h"

extern "C" void crosscall2() {}

SCENARIO(exits) {
  client::start();
  syscall(SYS_exit_group, 0);
}
