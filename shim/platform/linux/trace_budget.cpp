// The default folder, as shim/trace/pruner.h needs it.
#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>
#include <optional>
#include <utility>

#include "shim/platform.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/trace/pruner.h"
#include "shim/trace/trace_storage.h"

namespace gpushim::platform {
namespace {

class Descriptor {
 public:
  Descriptor(int parent, const char* name, int flags)
      : number_(openat(parent, name, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  operator int() const { return number_; }

 private:
  int number_;
};

class TraceFile {
 public:
  TraceFile(int folder, const char* name, std::string_view host)
      : folder_(folder), name_(name), host_(host) {}

  bool is_from_this_host() const {
    return std::string_view(name_).starts_with(host_) && name_[host_.size()] == '-';
  }

  std::pair<uint64_t, uint64_t> size_and_time() const {
    struct stat status {};
    fstatat(folder_, name_, &status, AT_SYMLINK_NOFOLLOW);
    return {S_ISREG(status.st_mode) ? status.st_size : 0, status.st_mtime};
  }

  bool read(uint64_t offset, void* bytes, size_t size) {
    return std::cmp_equal(pread(descriptor(), bytes, size, static_cast<off_t>(offset)), size);
  }

  // Hosts may not share their locks.
  bool is_writer_gone() {
    return is_from_this_host() && flock(descriptor(), LOCK_SH | LOCK_NB) == 0;
  }

  // On NFS an open file is only renamed, and its folder cannot be removed.
  bool remove() {
    descriptor_.reset();
    return unlinkat(folder_, name_, 0) == 0;
  }

 private:
  int descriptor() {
    return descriptor_ ? *descriptor_ : descriptor_.emplace(folder_, name_, O_NOFOLLOW);
  }

  int folder_;
  const char* name_;
  std::string_view host_;
  std::optional<Descriptor> descriptor_;
};

class Folder {
 public:
  using Letter = char;
  using File = TraceFile;
  static constexpr size_t kLongestName = NAME_MAX;

  void open(std::string_view root) {
    root.copy(root_.data(), root_.size() - 1);
    uname(&system_);
  }

  template <typename Visit>
  bool all_runs(Visit visit) {
    return all_names(root(), visit);
  }

  template <typename Visit>
  bool all_traces(const char* run, Visit visit) {
    const Descriptor folder(root(), run, O_DIRECTORY | O_NOFOLLOW);
    return all_names(folder, [&](const char* name) {
      File file(folder, name, static_cast<const char*>(system_.nodename));
      return !std::string_view(name).ends_with(format::kExtension) || visit(file);
    });
  }

  void remove_run(const char* run) const { unlinkat(root(), run, AT_REMOVEDIR); }

 private:
  Descriptor root() const { return {AT_FDCWD, root_.data(), O_DIRECTORY}; }

  // Not readdir, which calls malloc.
  template <typename Visit>
  bool all_names(int folder, Visit visit) {
    char* const listing = listing_.data();
    for (long size = 0; (size = syscall(SYS_getdents64, folder, listing, sizeof listing_)) > 0;) {
      for (long at = 0; at < size;) {
        const auto* entry = reinterpret_cast<const dirent64*>(listing + at);
        at += entry->d_reclen;
        if (entry->d_name[0] != '.' && !visit(entry->d_name)) return false;
      }
    }
    return true;
  }

  alignas(dirent64) std::array<char, 16384> listing_;
  common::Path root_;
  utsname system_;
};

}  // namespace

bool prune_default_folder(const char* run_folder, uint64_t incoming_bytes) {
  using Pruner = trace::Pruner<Folder>;
  const KeepErrno keep;
  const char* last_slash = std::strrchr(run_folder, '/');
  auto* pruner =
      static_cast<Pruner*>(last_slash != nullptr ? reserve_pages(sizeof(Pruner)) : nullptr);
  if (pruner == nullptr) return false;
  pruner->folder().open({run_folder, last_slash});
  const bool has_thinned_run = pruner->make_room(last_slash + 1, incoming_bytes);
  release_pages(pruner, sizeof(Pruner));
  return has_thinned_run;
}

}  // namespace gpushim::platform
