// Lookups that a sanitizer or an allocator reaches while it starts, through the shim's dlsym. They
// must call nothing that it intercepts, and a lookup that fails calls malloc.
#include <link.h>

#include <cerrno>

#include "machine.h"
#include "shim/platform/linux/loader.h"

namespace gpushim::platform {
namespace {

void* real_dlsym(void* handle, const char* name) {
  using Lookup = void*(void*, const char*);
  static constinit Lookup* real = nullptr;
  if (load_relaxed(real) == nullptr) {
    store_relaxed(real, reinterpret_cast<Lookup*>(dlvsym(RTLD_NEXT, "dlsym", kFirstGlibcVersion)));
  }
  // After a tail call, RTLD_NEXT would start from whoever called the shim.
  void* volatile address = load_relaxed(real)(handle, name);
  return address;
}

bool is_copy_of_shim(const link_map& module) {
  uintptr_t names = 0;
  uintptr_t own_name = 0;
  for (const ElfW(Dyn)* entry = module.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
    if (entry->d_tag == DT_SONAME) own_name = entry->d_un.d_val;
  }
  if (names == 0) return false;
  if (names < module.l_addr) names += module.l_addr;
  const volatile char* name = reinterpret_cast<const char*>(names + own_name);
  for (const char letter : "libgpushim.so") {
    if (*name++ != letter) return false;
  }
  return true;
}

// Asked first while the program has one thread, so the list of modules holds still.
bool has_later_copy() {
  enum class Answer { kUnknown, kNo, kYes };
  static constinit Answer answer = Answer::kUnknown;
  if (load_relaxed(answer) == Answer::kUnknown) {
    Dl_info unused;
    link_map* module = nullptr;
    dladdr1(&answer, &unused, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
    do {
      module = module->l_next;
    } while (module != nullptr && !is_copy_of_shim(*module));
    store_relaxed(answer, module != nullptr ? Answer::kYes : Answer::kNo);
  }
  return load_relaxed(answer) == Answer::kYes;
}

bool share_a_module(const void* one, const void* other) {
  Dl_info first;
  Dl_info second;
  return dladdr(one, &first) != 0 && dladdr(other, &second) != 0 &&
         first.dli_fbase == second.dli_fbase;
}

template <typename Lookup>
void* quietly(Lookup look_up) {
  const int saved = errno;
  void* address = look_up();
  if (address == nullptr) dlerror();
  errno = saved;
  return address;
}

}  // namespace

void* look_behind_shim(const char* name) {
  void* next_copy = has_later_copy() ? find_symbol(RTLD_NEXT, kMarkOfShim) : nullptr;
  void* address = real_dlsym(RTLD_NEXT, name);
  if (next_copy == nullptr || !share_a_module(address, next_copy)) return address;
  return reinterpret_cast<decltype(&look_behind_shim)>(next_copy)(name);
}

GPUSHIM_EXPORT void* gpushim_look_behind(const char* name) { return look_behind_shim(name); }

void* find_symbol(void* handle, const char* name) {
  return quietly([&] { return real_dlsym(handle, name); });
}

void* find_next_symbol(const char* name) {
  return quietly([&] { return look_behind_shim(name); });
}

}  // namespace gpushim::platform
