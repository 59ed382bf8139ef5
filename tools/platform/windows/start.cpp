#include "tools/platform/windows/start.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "tools/base/words.h"
#include "tools/platform/child.h"
#include "tools/platform/windows/command_line.h"
#include "tools/platform/windows/detours.h"

namespace gpushim::os {
namespace {

// An import's name is read in the code page of the process that has it, whatever that may be.
std::string importable_name(const std::string& library) {
  const auto is_ascii = [](const std::wstring& text) {
    return std::ranges::all_of(text, [](wchar_t letter) { return letter < 0x80; });
  };
  std::wstring path = to_wide(library);
  if (!is_ascii(path)) {
    std::wstring short_path(MAX_PATH, L'\0');
    short_path.resize(GetShortPathNameW(path.c_str(), short_path.data(), short_path.size()));
    path = short_path;
  }
  if (path.empty() || path.size() >= MAX_PATH || !is_ascii(path)) {
    throw std::runtime_error(fmt::format(
        "Windows cannot inject {}: move gpushim to a folder with a short path in ASCII", library));
  }
  return to_utf8(path);
}

bool is_batch_file(const std::string& name) {
  const std::string lower = in_lower_case(name);
  return lower.ends_with(".bat") || lower.ends_with(".cmd");
}

// The file that cmd.exe would run, or nothing. CreateProcess would look beside gpushim.exe first,
// which may be in another Python's folder, and would pass over a batch file for a later program.
std::string find_program(const std::string& name) {
  std::vector<std::string> folders;
  if (NeedCurrentDirectoryForExePathW(to_wide(name).c_str()) != 0) folders.emplace_back(".");
  if (const char* path = std::getenv("PATH"); path != nullptr && base_name(name) == name) {
    for (std::string folder : split(path, ';')) {
      std::erase(folder, '"');
      if (!folder.empty()) folders.push_back(folder);
    }
  }
  for (const std::string& folder : folders) {
    for (const char* extension : {".com", ".exe", ".bat", ".cmd"}) {
      const std::string file = name + (in_lower_case(name).ends_with(extension) ? "" : extension);
      std::string path = (std::filesystem::path(folder) / file).make_preferred().string();
      const DWORD attributes = GetFileAttributesW(to_wide(path).c_str());
      // INVALID_FILE_ATTRIBUTES has every bit.
      if ((attributes & FILE_ATTRIBUTE_DIRECTORY) == 0) return path;
    }
  }
  return {};
}

// Whoever terminates this process means to end the command. Its own children are left to it.
void end_with_this_process(HANDLE process) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                            JOB_OBJECT_LIMIT_BREAKAWAY_OK |
                                            JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
  // The handle stays open until this process ends.
  HANDLE job = CreateJobObjectW(nullptr, nullptr);
  if (SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits) !=
      0) {
    AssignProcessToJobObject(job, process);
  }
}

PROCESS_INFORMATION start_suspended(const std::vector<std::string>& command,
                                    const std::array<HANDLE, 3>& streams) {
  STARTUPINFOW startup;
  GetStartupInfoW(&startup);
  startup.dwFlags |= STARTF_USESTDHANDLES;
  startup.hStdInput = streams[0];
  startup.hStdOutput = streams[1];
  startup.hStdError = streams[2];
  PROCESS_INFORMATION child{};
  std::wstring line = command_line(command);
  const std::string program = find_program(command[0]);
  // Such as conda. It is not run unasked, since cmd.exe reads arguments by rules of its own.
  if (is_batch_file(program) && !is_batch_file(command[0])) {
    throw CannotStart("it is a batch file, so put `cmd /c` before it", false);
  }
  const bool is_program = !program.empty() && !is_batch_file(program);
  if (CreateProcessW(is_program ? to_wide(program).c_str() : nullptr, line.data(), nullptr, nullptr,
                     TRUE, CREATE_SUSPENDED, nullptr, nullptr, &startup, &child) == 0) {
    const DWORD error = GetLastError();
    throw CannotStart(
        error == ERROR_BAD_EXE_FORMAT ? "it is not a Windows program" : error_text(error),
        error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND);
  }
  return child;
}

// Empty if it has been.
std::string_view why_not_injected(HANDLE process, const std::string& library) {
  BOOL is_32_bit = FALSE;
  if (!has_detours()) return "this build has no Detours";
  if (IsWow64Process(process, &is_32_bit) != 0 && is_32_bit != FALSE)
    return "it is a 32-bit program";
  return inject(process, library.c_str()) ? "" : "Windows refused";
}

}  // namespace

ProcessTimes times_of(HANDLE process) {
  FILETIME created{};
  FILETIME exited{};
  FILETIME unused;
  GetProcessTimes(process, &created, &exited, &unused, &unused);
  return {as_number(created), as_number(exited)};
}

Started start(const std::vector<std::string>& command, const std::array<HANDLE, 3>& streams,
              bool is_under_shim) {
  const std::string library = is_under_shim ? importable_name(shim_library()) : "";
  const PROCESS_INFORMATION child = start_suspended(command, streams);
  Started started = {own(child.hProcess),
                     is_under_shim ? why_not_injected(child.hProcess, library) : ""};
  end_with_this_process(child.hProcess);
  ResumeThread(own(child.hThread).get());
  return started;
}

}  // namespace gpushim::os
