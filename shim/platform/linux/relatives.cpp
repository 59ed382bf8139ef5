#include "shim/platform/linux/relatives.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "shim/common/privacy.h"
#include "shim/platform.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/trace/trace.h"

namespace gpushim::platform {
namespace {

using format::ProcessRecord;

// glibc's open, read and close are cancellation points.
class File {
 public:
  File(long folder, const char* name, int flags)
      : descriptor_(syscall(SYS_openat, folder, name, flags | O_CLOEXEC | O_NONBLOCK)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) syscall(SYS_close, descriptor_);
  }

  long descriptor() const { return descriptor_; }

  size_t read(uint64_t offset, void* bytes, size_t size) const {
    return std::max(syscall(SYS_pread64, descriptor_, bytes, size, offset), 0L);
  }
  template <typename T>
  bool read(uint64_t offset, T& value) const {
    return read(offset, &value, sizeof value) == sizeof value;
  }
  template <typename T>
  void write(uint64_t offset, const T& value) const {
    // Going past the limit would be a SIGXFSZ.
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || offset + sizeof value > limit.rlim_cur) return;
    syscall(SYS_pwrite64, descriptor_, &value, sizeof value, offset);
  }

 private:
  long descriptor_;
};

std::string_view read_from_proc(uint32_t pid, std::string_view name, std::span<char> buffer) {
  std::array<char, 32> path = {"/proc/"};
  char* end = std::to_chars(&path[6], &path[16], pid).ptr;
  *end++ = '/';
  name.copy(end, name.size());
  return {buffer.data(),
          File(AT_FDCWD, path.data(), O_RDONLY).read(0, buffer.data(), buffer.size())};
}

// From HOST-PID-UNIQUE.gpushim. Zero for any other name, and for another host's.
uint32_t pid_in(std::string_view name, std::string_view host) {
  if (!name.ends_with(format::kExtension) || !name.starts_with(host)) return 0;
  name = {name.data() + host.size(), name.size() - host.size()};
  uint32_t pid = 0;
  if (std::ranges::count(name, '-') == 2) std::from_chars(&name[1], &name.back(), pid);
  return name[0] == '-' ? pid : 0;
}

// Calls `visit(file, offset, record)` for this host's traces that have no ending, and whose pids
// pass the test.
template <typename Test, typename Visit>
void for_each_trace(Test is_wanted, Visit visit) {
  const File folder(AT_FDCWD, trace::run_folder(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  utsname system{};
  if (folder.descriptor() < 0 || uname(&system) != 0) return;
  alignas(dirent64) std::array<char, 1024> entries;
  for (long size = 0;
       (size = syscall(SYS_getdents64, folder.descriptor(), entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(&entries[at]);
      at += entry.d_reclen;
      const uint32_t pid = pid_in(entry.d_name, system.nodename);
      if (pid == 0 || !is_wanted(pid)) continue;
      const File file(folder.descriptor(), entry.d_name, O_RDWR | O_NOFOLLOW);
      format::SectionHeader section{};
      ProcessRecord record{};
      if (file.read(offsetof(format::FileHeader, sections), section) &&
          section.record_size >= sizeof record && file.read(section.offset, record) &&
          record.pid == pid && record.ending == format::Ending::kUnrecorded) {
        visit(file, section.offset, record);
      }
    }
  }
}

}  // namespace

format::ShortName name_of_process(uint32_t pid) {
  const KeepErrno keep;
  format::ShortName name{};
  read_from_proc(pid, "comm", name);
  std::ranges::replace(name, '\n', '\0');
  common::mask_secrets(name);
  return name;
}

bool has_run_begun() {
  const KeepErrno keep;
  return File(AT_FDCWD, trace::run_folder(), O_PATH | O_DIRECTORY).descriptor() >= 0;
}

// The file reads "41 (name) Z ...", and the name can hold anything.
bool is_alive(uint32_t pid) {
  std::array<char, 64> buffer{};
  const std::string_view status = read_from_proc(pid, "stat", buffer);
  const size_t state = status.rfind(')') + 2;
  return state > 2 && state < status.size() && status[state] != 'Z';
}

void tell_traces_of_signal(int32_t target, int32_t signal) {
  const pid_t group = target == 0 ? getpgrp() : -target;
  const auto is_target = [&](uint32_t pid) {
    const bool is_meant = target > 0 ? pid == static_cast<uint32_t>(target)
                                     : target == -1 || getpgid(static_cast<pid_t>(pid)) == group;
    // Something else has ended it, and a supervisor that kills them all must not get the blame.
    return is_meant && is_alive(pid);
  };
  for_each_trace(is_target, [&](const File& file, uint64_t at, const ProcessRecord& record) {
    const format::SentSignal sent = {now(), process_id(), signal, name_of_process(process_id())};
    at += offsetof(ProcessRecord, sent_signals);
    if (record.sent_signals[0].time == 0) file.write(at, sent);
    file.write(at + sizeof sent, sent);
  });
}

void tell_trace_of_ending(uint32_t child, format::Ending ending, int32_t code) {
  for_each_trace([&](uint32_t pid) { return pid == child; },
                 [&](const File& file, uint64_t at, const ProcessRecord& /*record*/) {
                   file.write(at + offsetof(ProcessRecord, collected), now());
                   file.write(at + offsetof(ProcessRecord, ending_code), code);
                   file.write(at + offsetof(ProcessRecord, ending), ending);
                 });
}

}  // namespace gpushim::platform
