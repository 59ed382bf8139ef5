// The ways to end a program that run no exit handlers. Without these they would look like a kill.
#include <alloca.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>

#include "shim/platform/linux/ending.h"
#include "shim/platform/linux/loader.h"
#include "shim/platform/linux/signal_mask.h"
#include "shim/trace/process.h"

namespace gpushim::platform {
namespace {

using format::Ending;
using Arguments = char* const*;

using Exit = void(int);

constinit Exit* next_exit = nullptr;
constinit Exit* next_quick_exit = nullptr;
constinit decltype(execve)* next_execve = nullptr;
constinit decltype(execv)* next_execv = nullptr;
constinit decltype(execvp)* next_execvp = nullptr;
constinit decltype(execvpe)* next_execvpe = nullptr;
constinit decltype(fexecve)* next_fexecve = nullptr;

[[noreturn]] void end(Exit* function, int status) {
  trace::end_process(Ending::kExited, status & 0xff);
  function(status);
  __builtin_unreachable();
}

template <typename Function, typename... Rest>
int replace(Function* function, Rest... arguments) {
  trace::end_process(Ending::kReplaced, 0);
  restore_believed_mask();
  const int result = function(arguments...);
  trace::end_process(Ending::kUnrecorded, 0);
  return result;
}

// Gathers the arguments up to a null, on the stack since the caller may be a child of vfork.
template <typename Run>
int with_list(const char* first, va_list& rest, Run run) {
  size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  for (const char* next = first; next != nullptr; next = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** list = static_cast<const char**>(alloca(count * sizeof first));
  list[0] = first;
  for (size_t index = 1; index < count; ++index) list[index] = va_arg(rest, const char*);
  const int result = run(const_cast<Arguments>(list));
  va_end(rest);
  return result;
}

}  // namespace

void find_ending_functions() {
  next_function(next_exit, "_exit");
  next_function(next_execve, "execve");
  next_function(next_execv, "execv");
  next_function(next_execvp, "execvp");
  next_function(next_execvpe, "execvpe");
  next_function(next_fexecve, "fexecve");
}

GPUSHIM_EXPORT void _exit(int status) { end(next_function(next_exit, "_exit"), status); }

GPUSHIM_EXPORT void _Exit(int status) noexcept { end(next_function(next_exit, "_exit"), status); }

GPUSHIM_EXPORT void quick_exit(int status) noexcept {
  end(next_function(next_quick_exit, "quick_exit"), status);
}

GPUSHIM_EXPORT int execve(const char* path, Arguments arguments, Arguments variables) noexcept {
  return replace(next_function(next_execve, "execve"), path, arguments, variables);
}

GPUSHIM_EXPORT int execv(const char* path, Arguments arguments) noexcept {
  return replace(next_function(next_execv, "execv"), path, arguments);
}

GPUSHIM_EXPORT int execvp(const char* file, Arguments arguments) noexcept {
  return replace(next_function(next_execvp, "execvp"), file, arguments);
}

GPUSHIM_EXPORT int execvpe(const char* file, Arguments arguments, Arguments variables) noexcept {
  return replace(next_function(next_execvpe, "execvpe"), file, arguments, variables);
}

GPUSHIM_EXPORT int fexecve(int file, Arguments arguments, Arguments variables) noexcept {
  return replace(next_function(next_fexecve, "fexecve"), file, arguments, variables);
}

GPUSHIM_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_list(first, rest, [&](Arguments list) {
    return replace(next_function(next_execv, "execv"), path, list);
  });
}

GPUSHIM_EXPORT int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_list(first, rest, [&](Arguments list) {
    return replace(next_function(next_execvp, "execvp"), file, list);
  });
}

GPUSHIM_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  return with_list(first, rest, [&](Arguments list) {
    return replace(next_function(next_execve, "execve"), path, list, va_arg(rest, Arguments));
  });
}

}  // namespace gpushim::platform
