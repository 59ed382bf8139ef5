#include "shim/platform/linux/loader.h"

#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "shim/platform.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/modules.h"
#include "shim/platform/linux/symbol_table.h"

// The linker defines these.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace gpushim::platform {
namespace {

constinit size_t permanent_modules = 0;
// The load bias of a driver that is known to have finished loading.
constinit uintptr_t ready_driver = 0;

std::string_view build_id_of(const dl_phdr_info& module) {
  for (const ElfW(Phdr) & segment : segments(module)) {
    const auto* notes = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
    if (segment.p_type != PT_NOTE || segment_at(module, notes) == nullptr) continue;
    const size_t slack = segment.p_align == 8 ? 7 : 3;
    ElfW(Nhdr) note;
    for (size_t start = 0; start + sizeof note <= segment.p_memsz;) {
      std::memcpy(&note, notes + start, sizeof note);
      const size_t contents = (start + sizeof note + note.n_namesz + slack) & ~slack;
      if (contents + note.n_descsz > segment.p_memsz) break;
      const std::string_view owner(notes + start + sizeof note, note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && owner.starts_with("GNU")) {
        return {notes + contents, note.n_descsz};
      }
      start = (contents + note.n_descsz + slack) & ~slack;
    }
  }
  return {};
}

}  // namespace

void* find_symbol_in(const char* library, const char* name) {
  static constinit decltype(dlclose)* close_library = nullptr;
  const KeepErrno keep;
  void* handle = dlopen(library[0] != '\0' ? library : nullptr, RTLD_NOLOAD | RTLD_LAZY);
  if (handle == nullptr) {
    dlerror();
    return nullptr;
  }
  void* address = find_symbol(handle, name);
  next_function(close_library, "dlclose")(handle);
  return address;
}

Definitions find_definitions(const char* name) {
  Definitions found{};
  size_t index = 0;
  any_module([&](const dl_phdr_info& module) {
    const bool is_permanent = index++ < load_relaxed(permanent_modules);
    void* address = exported_by(module, name);
    if (address != nullptr && exported_by(module, kMarkOfShim) == nullptr && found.count++ == 0) {
      found = {1, address, is_permanent};
    }
    return false;
  });
  return found;
}

void note_permanent_modules() {
  size_t count = 0;
  any_module([&](const dl_phdr_info& /*module*/) { return ++count == 0; });
  store_relaxed(permanent_modules, count);
}

const char* module_name(const void* address) {
  const char* name = nullptr;
  any_module([&](const dl_phdr_info& module) {
    if (segment_at(module, address) != nullptr) name = module.dlpi_name;
    return name != nullptr;
  });
  return name;
}

bool is_in_a_module(const void* address) { return module_name(address) != nullptr; }

bool is_in_shim(const void* address) { return address >= __ehdr_start && address < _end; }

bool is_in_driver(const void* address) {
  const char* path = module_name(address);
  return path != nullptr && std::string_view(basename(path)).starts_with("libcuda.so");
}

bool precedes_shim(const void* address) {
  bool has_met_shim = false;
  const bool has_met_either = any_module([&](const dl_phdr_info& module) {
    has_met_shim = segment_at(module, __ehdr_start) != nullptr;
    return has_met_shim || segment_at(module, address) != nullptr;
  });
  return has_met_either && !has_met_shim;
}

unsigned long long unload_count() {
  unsigned long long count = 0;
  any_module([&](const dl_phdr_info& module) {
    count = module.dlpi_subs;
    return true;
  });
  return count;
}

bool find_module(const void* address, Module& found) {
  const KeepErrno keep;
  const bool exists = any_module([&](const dl_phdr_info& module) {
    const ElfW(Phdr)* segment = segment_at(module, address);
    if (segment == nullptr) return false;
    found.begin = module.dlpi_addr + segment->p_vaddr;
    found.end = found.begin + segment->p_memsz;
    found.load_bias = module.dlpi_addr;
    found.build_id = build_id_of(module);
    std::snprintf(found.path.data(), found.path.size(), "%s", module.dlpi_name);
    return true;
  });
  if (!exists) return false;

  if (found.path[0] == '\0') {
    const ssize_t size = readlink("/proc/self/exe", found.path.data(), found.path.size() - 1);
    found.path[std::max<ssize_t>(size, 0)] = '\0';
  } else if (std::strchr(found.path.data(), '/') != nullptr) {
    make_absolute(found.path);
  }
  struct stat status {};
  stat(found.path.data(), &status);
  found.file_size = status.st_size;
  found.modified_ns = status.st_mtim.tv_sec * uint64_t{1'000'000'000} + status.st_mtim.tv_nsec;
  return true;
}

const char* exported_name(const void* address) {
  const KeepErrno keep;
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_saddr == address ? info.dli_sname : nullptr;
}

// The loader has the last word, since it waits for a library that another thread is still loading.
void* interpreter_symbol(const char* name) {
  return find_definitions(name).count != 0 ? find_symbol(RTLD_DEFAULT, name) : nullptr;
}

bool has_driver_started() { return true; }

void* driver_function(const char* name) {
  uintptr_t bias = 0;
  void* address = nullptr;
  const bool is_loaded = any_module([&](const dl_phdr_info& module) {
    if (!std::string_view(basename(module.dlpi_name)).starts_with("libcuda.so")) return false;
    bias = module.dlpi_addr;
    address = exported_by(module, name);
    return true;
  });
  if (is_loaded && load_acquire(ready_driver) != bias) {
    // Another thread may still be loading it, and any call of the loader's waits for that.
    exported_name(address);
    store_release(ready_driver, bias);
  }
  return address;
}

void forget_driver_module() {
  if (!is_in_driver(reinterpret_cast<void*>(load_relaxed(ready_driver)))) {
    store_relaxed(ready_driver, 0);
  }
}

}  // namespace gpushim::platform
