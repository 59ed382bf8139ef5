// Clocks, memory and the process's identity.
#include <cstdio>
#include <cstring>

#include "shim/common/windows_host.h"
#include "shim/platform.h"
#include "shim/platform/windows/command_line.h"
#include "shim/platform/windows/win32.h"

namespace gpushim::platform {
namespace {

// Takes a text off the front of the buffer that it was written to.
std::string_view take(std::span<char>& buffer, std::string_view text) {
  buffer = buffer.subspan(text.size());
  return text;
}

uint32_t parent_pid() {
  PROCESS_BASIC_INFORMATION process{};
  NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, &process, sizeof process,
                            nullptr);
  return static_cast<uint32_t>(process.InheritedFromUniqueProcessId);
}

}  // namespace

format::Time now() {
  constexpr uint64_t kSecond = 1'000'000'000;
  constexpr uint64_t kUsualFrequency = 10'000'000;
  LARGE_INTEGER counter;
  LARGE_INTEGER rate;
  QueryPerformanceCounter(&counter);
  QueryPerformanceFrequency(&rate);
  const uint64_t ticks = counter.QuadPart;
  const uint64_t frequency = rate.QuadPart;
  if (frequency == kUsualFrequency) return ticks * (kSecond / kUsualFrequency);
  return ticks / frequency * kSecond + ticks % frequency * kSecond / frequency;
}

uint64_t unix_nanoseconds() {
  FILETIME time;
  GetSystemTimePreciseAsFileTime(&time);
  return to_unix_nanoseconds(time);
}

uint32_t process_id() { return GetCurrentProcessId(); }
uint32_t thread_id() { return GetCurrentThreadId(); }

void back_off(unsigned attempt) {
  if (attempt < 32) return;
  // Only a real sleep lets a holder of lower priority run.
  Sleep(attempt < 1024 ? 0 : 1);
}

void* reserve_pages(size_t size) {
  const KeepLastError keep;
  return VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void discard_pages(void* pages, size_t size) {
  const KeepLastError keep;
  VirtualAlloc(pages, size, MEM_RESET, PAGE_READWRITE);
}

void release_pages(void* pages, size_t /*size*/) {
  const KeepLastError keep;
  VirtualFree(pages, 0, MEM_RELEASE);
}

void write_to_standard_error(std::string_view text) {
  const KeepLastError keep;
  HANDLE stream = GetStdHandle(STD_ERROR_HANDLE);
  DWORD ignored = 0;
  if (GetConsoleMode(stream, &ignored) != 0) {
    WidePath wide;
    to_wide(text, wide);
    WriteConsoleW(stream, wide.data(), std::wcslen(wide.data()), &ignored, nullptr);
  } else {
    WriteFile(stream, text.data(), text.size(), &ignored, nullptr);
  }
}

const char* describe_error(DWORD error, std::span<char> buffer) {
  constexpr DWORD kFlags =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  constexpr DWORD kEnglish = MAKELANGID(LANG_ENGLISH, SUBLANG_ENGLISH_US);
  std::array<wchar_t, 256> wide{};
  if (FormatMessageW(kFlags, nullptr, error, kEnglish, wide.data(), wide.size(), nullptr) == 0) {
    FormatMessageW(kFlags, nullptr, error, 0, wide.data(), wide.size(), nullptr);
  }
  std::wstring_view words = wide.data();
  words = {words.data(), words.find_last_not_of(L". \r\n") + 1};
  const std::span<char> rest = buffer.subspan(to_utf8(words, buffer).size());
  std::snprintf(rest.data(), rest.size(), " (error %lu)", error);
  return buffer.data();
}

bool make_absolute(common::Path& path) {
  const KeepLastError keep;
  WidePath given;
  WidePath whole;
  const DWORD size =
      GetFullPathNameW(to_wide(path.data(), given), whole.size(), whole.data(), nullptr);
  if (size == 0 || size >= whole.size()) return false;
  to_trace_path(whole.data(), path);
  return true;
}

Identity identify_process(std::span<char> buffer) {
  constexpr size_t kLongestPath = 4096;
  const KeepLastError keep;
  // Not GetModuleFileName, which may wait for the loader.
  const RTL_USER_PROCESS_PARAMETERS& parameters =
      *NtCurrentTeb()->ProcessEnvironmentBlock->ProcessParameters;
  Identity identity{};
  identity.parent_pid = parent_pid();
  WidePath wide{};
  DWORD size = wide.size();
  GetComputerNameW(wide.data(), &size);
  identity.host = take(buffer, to_utf8(wide.data(), buffer).data());
  std::ranges::copy(common::boot_id(), buffer.data());
  identity.boot_id = take(buffer, buffer.data());
  identity.executable =
      take(buffer, to_trace_path(view_of(parameters.ImagePathName), buffer.first(kLongestPath)));
  wide = {};
  GetCurrentDirectoryW(wide.size(), wide.data());
  identity.directory = take(buffer, to_trace_path(wide.data(), buffer.first(kLongestPath)));

  // A UTF-16 unit takes three bytes at most.
  const std::wstring_view line = view_of(parameters.CommandLine);
  const size_t length =
      to_utf8({line.data(), std::min(line.size(), (buffer.size() - 1) / 3)}, buffer).size();
  identity.arguments = split_command_line(buffer.first(length + 1));
  return identity;
}

}  // namespace gpushim::platform
