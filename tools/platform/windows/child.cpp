#include "tools/platform/child.h"

#include <fmt/core.h>

#include <filesystem>
#include <iostream>

#include "shim/format/windows.h"
#include "tools/platform/host.h"
#include "tools/platform/windows/detours.h"
#include "tools/platform/windows/start.h"

namespace gpushim::os {
namespace {

namespace fs = std::filesystem;

// The console sends these to the command too, which decides what they mean.
BOOL WINAPI outlast_keyboard(DWORD event) {
  return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT ? TRUE : FALSE;
}

}  // namespace

std::string shim_library() {
  const fs::path library = fs::path(own_executable()).parent_path() / "gpushim.dll";
  if (!fs::exists(library)) throw std::runtime_error(library.string() + " is missing");
  return library.string();
}

ChildEnding run_under_shim(const std::vector<std::string>& command) {
  set_variable(format::kWindowsRunnerVariable,
               fmt::format("{}:{}", own_pid(), times_of(GetCurrentProcess()).created));
  SetConsoleCtrlHandler(outlast_keyboard, TRUE);
  const auto [process, obstacle] =
      start(command,
            {GetStdHandle(STD_INPUT_HANDLE), GetStdHandle(STD_OUTPUT_HANDLE),
             GetStdHandle(STD_ERROR_HANDLE)},
            true);
  if (!obstacle.empty()) {
    std::cerr << fmt::format(
        "gpushim: cannot inject gpushim.dll, since {}. Only a program that loads it is recorded\n",
        obstacle);
  }
  WaitForSingleObject(process.get(), INFINITE);
  SetConsoleCtrlHandler(outlast_keyboard, FALSE);
  DWORD code = 0;
  GetExitCodeProcess(process.get(), &code);
  return {GetProcessId(process.get()), format::Ending::kExited, static_cast<int32_t>(code)};
}

int end_as(const ChildEnding& child) { return child.code; }

std::optional<ChildEnding> known_ending(const format::ProcessRecord& record,
                                        const ChildEnding& /*child*/) {
  // Every traced process has left this one a handle, so its number has passed to no other.
  const Handle process =
      own(OpenProcess(SYNCHRONIZE | PROCESS_QUERY_LIMITED_INFORMATION, FALSE, record.pid));
  DWORD code = 0;
  if (process == nullptr || WaitForSingleObject(process.get(), 0) != WAIT_OBJECT_0 ||
      GetExitCodeProcess(process.get(), &code) == 0 ||
      to_unix_nanoseconds(times_of(process.get()).created) > record.started_unix_ns) {
    return std::nullopt;
  }
  // An injected shim records each exit that its program chooses. Any other code is a killer's, such
  // as taskkill's 1, and must not pass for the program's own.
  if (has_detours() && !format::is_windows_crash(code) && code != format::kWindowsControlC) {
    return std::nullopt;
  }
  return ChildEnding{record.pid, format::Ending::kExited, static_cast<int32_t>(code),
                     to_unix_nanoseconds(times_of(process.get()).exited)};
}

}  // namespace gpushim::os
