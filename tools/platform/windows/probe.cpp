#include "tools/platform/probe.h"

#include <fmt/core.h>

#include <filesystem>
#include <iostream>

#include "shim/format/windows.h"
#include "tools/platform/host.h"
#include "tools/platform/windows/start.h"

namespace gpushim::os {
namespace {

namespace fs = std::filesystem;

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// They are Windows' own, which a child inherits. The C runtime's copy keeps what they were.
class ChangedVariables {
 public:
  explicit ChangedVariables(const std::map<std::string, std::string>& values) : values_(values) {
    for (const auto& [name, value] : values_) SetEnvironmentVariableA(name.c_str(), value.c_str());
  }
  ChangedVariables(const ChangedVariables&) = delete;
  ChangedVariables& operator=(const ChangedVariables&) = delete;
  ~ChangedVariables() {
    for (const auto& [name, value] : values_) {
      SetEnvironmentVariableA(name.c_str(), std::getenv(name.c_str()));
    }
  }

 private:
  const std::map<std::string, std::string>& values_;
};

Handle open_inherited(const fs::path& path, DWORD creation, DWORD flags) {
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, nullptr, TRUE};
  HANDLE file = CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE, kShareAll, &inherited,
                            creation, flags, nullptr);
  if (file == INVALID_HANDLE_VALUE) throw CannotStart(error_text(), false);
  return own(file);
}

}  // namespace

Probed run_probe(const Probe& probe) {
  // A driver that crashes must show no dialogue box.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  const Handle input = open_inherited("NUL", OPEN_EXISTING, 0);
  const Handle output = open_inherited(
      fs::temp_directory_path() / fmt::format("gpushim-{}-{}", own_pid(), now().monotonic_ns),
      CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE);
  const ChangedVariables changed(probe.variables);
  const Handle process =
      start(probe.command, {input.get(), output.get(), output.get()}, probe.is_under_shim).process;

  Probed probed;
  if (WaitForSingleObject(process.get(), 1000 * probe.deadline.count()) == WAIT_OBJECT_0) {
    DWORD code = 0;
    GetExitCodeProcess(process.get(), &code);
    probed.ending = {
        GetProcessId(process.get()),
        format::is_windows_crash(code) ? format::Ending::kSignalled : format::Ending::kExited,
        static_cast<int32_t>(code)};
  } else {
    TerminateProcess(process.get(), 1);
  }
  probed.output.resize(Probed::kMaxOutput);
  OVERLAPPED beginning{};
  DWORD size = 0;
  ReadFile(output.get(), probed.output.data(), Probed::kMaxOutput, &size, &beginning);
  probed.output.resize(size);
  return probed;
}

// Through the shim's exports, which record even where it could not be injected.
bool start_driver() {
  HMODULE shim = LoadLibraryW(to_wide(shim_library()).c_str());
  const auto exported = [&](const char* name) {
    return reinterpret_cast<void*>(GetProcAddress(shim, name));
  };
  auto* load = reinterpret_cast<decltype(LoadLibraryExW)*>(exported("gpushim_LoadLibraryExW"));
  auto* find =
      reinterpret_cast<void* (*)(HMODULE, const char*)>(exported("gpushim_GetProcAddress"));
  HMODULE driver = load != nullptr ? load(L"nvcuda.dll", nullptr, 0) : nullptr;
  void* init = driver != nullptr ? find(driver, "cuInit") : nullptr;
  if (init != nullptr) return reinterpret_cast<int (*)(unsigned)>(init)(0) == 0;
  std::cerr << "nvcuda.dll: " + error_text() + '\n';
  return false;
}

PathVariable library_path_variable() { return {"PATH", ';'}; }

std::vector<std::string> system_libraries() {
  std::wstring folder(MAX_PATH, L'\0');
  folder.resize(GetSystemDirectoryW(folder.data(), folder.size()));
  std::vector<std::string> paths;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    paths.push_back(entry.path().string());
  }
  return paths;
}

std::string network_file_system(const std::string& path) {
  std::error_code error;
  const fs::path whole = fs::absolute(path, error).make_preferred();
  const bool is_remote = whole.native().starts_with(LR"(\\)") ||
                         GetDriveTypeW(whole.root_path().c_str()) == DRIVE_REMOTE;
  return is_remote ? "a network drive" : "";
}

}  // namespace gpushim::os
