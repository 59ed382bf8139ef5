// How the process ends: by exiting, or of an exception that nothing handles.
#include <cstdlib>

#include "shim/base/arena.h"
#include "shim/common/windows_host.h"
#include "shim/format/windows.h"
#include "shim/objects/thread.h"
#include "shim/platform/windows/lifetime.h"
#include "shim/platform/windows/unwinder.h"
#include "shim/platform/windows/win32.h"
#include "shim/probes/libraries.h"
#include "shim/trace/process.h"

namespace gpushim::platform {
namespace {

using format::Ending;

// For the crash alone: the thread may have none of its own, or be in the middle of using it.
constinit StackRecorder* crash_stacks = nullptr;
constinit bool has_crashed = false;
constinit bool has_runner = false;
constinit LPTOP_LEVEL_EXCEPTION_FILTER earlier_filter = nullptr;
constinit std::add_pointer_t<void(UINT)> real_exit = nullptr;
constinit decltype(TerminateProcess)* real_terminate = nullptr;

void record_exit(UINT code) {
  probes::list_libraries();
  if (!load_relaxed(has_crashed)) trace::end_process(Ending::kExited, static_cast<int32_t>(code));
}

// Windows now kills the other threads, perhaps inside the shim's locks, and then runs the DLLs'
// destructors, which call the driver.
void exit_process(UINT code) {
  record_exit(code);
  stop_tracing_thread();
  real_exit(code);
}

BOOL terminate_process(HANDLE process, UINT code) {
  {
    const KeepLastError keep;
    if (GetProcessId(process) == process_id()) record_exit(code);
  }
  return real_terminate(process, code);
}

void record_crash(const EXCEPTION_POINTERS& exception) {
  const DWORD code = exception.ExceptionRecord->ExceptionCode;
  format::ProcessRecord& process = *trace::process();
  process.crashed_thread = thread_id();
  // First, since reading a damaged stack may itself end the process.
  trace::end_process(Ending::kExited, static_cast<int32_t>(code));
  if (crash_stacks == nullptr || locks_held != 0 || code == EXCEPTION_STACK_OVERFLOW) return;
  unwind_from(exception.ContextRecord);
  crash_stacks->capture_into(process.crash_stacks);
  unwind_from(nullptr);
  probes::list_libraries();
}

LONG WINAPI on_unhandled(EXCEPTION_POINTERS* exception) {
  const bool is_first = !atomic_exchange(has_crashed, true);
  if (is_first) record_crash(*exception);
  const LONG decision =
      earlier_filter != nullptr ? earlier_filter(exception) : EXCEPTION_CONTINUE_SEARCH;
  if (is_first && decision == EXCEPTION_CONTINUE_EXECUTION) {
    trace::end_process(Ending::kUnrecorded, 0);
    trace::process()->crashed_thread = 0;
    store_release(has_crashed, false);
  }
  return decision;
}

bool give_handle_to_runner() {
  const char* text = std::getenv(format::kWindowsRunnerVariable);
  if (text == nullptr) return false;
  char* rest = nullptr;
  const DWORD pid = std::strtoul(text, &rest, 10);
  HANDLE runner = OpenProcess(PROCESS_DUP_HANDLE | PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
  if (runner == nullptr) return false;
  // The runner may be gone, and its number a stranger's.
  FILETIME created;
  FILETIME unused;
  HANDLE given = nullptr;
  const bool is_given = GetProcessTimes(runner, &created, &unused, &unused, &unused) != 0 &&
                        *rest == ':' &&
                        as_number(created) == std::strtoull(rest + 1, nullptr, 10) &&
                        DuplicateHandle(GetCurrentProcess(), GetCurrentProcess(), runner, &given,
                                        SYNCHRONIZE, FALSE, 0) != 0;
  CloseHandle(runner);
  return is_given;
}

void note_system() {
  trace::add_note({.kind = format::NoteKind::kWindows, .value = common::windows_version().data()});

  for (const char* name : {"TdrDelay", "TdrLevel"}) {
    DWORD value = 0;
    DWORD size = sizeof value;
    if (RegGetValueA(HKEY_LOCAL_MACHINE, R"(SYSTEM\CurrentControlSet\Control\GraphicsDrivers)",
                     name, RRF_RT_REG_DWORD, nullptr, &value, &size) == ERROR_SUCCESS) {
      trace::add_note({.kind = format::NoteKind::kWatchdogSetting, .name = name, .number = value});
    }
  }
}

}  // namespace

void hook_exits() {
  hook_system_function("RtlExitUserProcess", real_exit, exit_process);
  hook_system_function("TerminateProcess", real_terminate, terminate_process);
}

void watch_process_end() {
  const KeepLastError keep;
  note_system();
  has_runner = give_handle_to_runner();
  if (!was_injected() && !has_runner) {
    trace::add_note({format::NoteKind::kExitStatusUnknown});
  }
  crash_stacks = make_zeroed_forever<StackRecorder>();
  earlier_filter = SetUnhandledExceptionFilter(on_unhandled);
}

void note_unseen_exit() {
  if (!has_runner) record_exit(0);
  stop_tracing_thread();
}

}  // namespace gpushim::platform
