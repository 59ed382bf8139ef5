// Native stacks through libunwind.
//
// The shim has its own copy, under another name and out of the global scope: a preloaded libunwind
// takes over C++ exceptions for the whole process, and we change how this one reads memory.
#include "shim/platform/linux/unwinder.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "machine.h"
#include "shim/base/hash.h"
#include "shim/base/lock.h"
#include "shim/platform/linux/fork.h"
#include "shim/platform/linux/keep_errno.h"
#include "shim/platform/linux/loader.h"
#include "shim/platform/linux/signal_mask.h"

// libunwind's names are macros for the symbols.
#define GPUSHIM_QUOTE(symbol) #symbol
#define GPUSHIM_SYMBOL(name) GPUSHIM_QUOTE(name)

namespace gpushim::platform {
namespace {

struct Library {
  int (*get_context)(unw_context_t*);
  decltype(unw_init_local)* init_local;
  decltype(unw_step)* step;
  decltype(unw_get_reg)* get_reg;
  decltype(unw_get_save_loc)* get_save_loc;
  decltype(unw_is_signal_frame)* is_signal_frame;
  decltype(unw_get_proc_info_by_ip)* get_proc_info_by_ip;
  decltype(unw_flush_cache)* flush_cache;
  decltype(unw_set_cache_size)* set_cache_size;
  decltype(unw_get_accessors)* get_accessors;
  unw_addr_space_t* address_space;
};

constinit Library library{};
constinit bool is_claimed = false;
constinit bool is_loaded = false;

// Addresses that are known to have unwind tables. Finding out walks every module.
constinit std::array<uintptr_t, 8192> described{};

// Pages that this unwinding has found readable. No page is smaller than this.
constexpr uintptr_t kSmallestPage = 4096;
constinit thread_local std::array<uintptr_t, 4> readable_pages{};

// A wait of no length makes the kernel read the word, and has no other effect.
bool is_readable(uintptr_t address) {
  const uintptr_t page = address / kSmallestPage;
  uintptr_t& known = readable_pages[page % readable_pages.size()];
  if (page == 0) return false;
  if (known == page) return true;
  const timespec no_time{};
  constexpr int kUnlikelyValue = 0x5eed1e55;
  if (syscall(SYS_futex, page * kSmallestPage, FUTEX_WAIT_PRIVATE, kUnlikelyValue, &no_time) < 0 &&
      errno == EFAULT) {
    return false;
  }
  known = page;
  return true;
}

// libunwind's own checks an address by writing it to a pipe. Once a program has closed the pipe and
// reused its descriptors, that reads and writes the user's files.
[[gnu::no_sanitize("address", "thread")]] int read_word(unw_addr_space_t /*space*/,
                                                        unw_word_t address, unw_word_t* word,
                                                        int is_write, void* /*cursor*/) {
  if (is_write != 0 || !is_readable(address) || !is_readable(address + sizeof *word - 1)) {
    return -UNW_EINVAL;
  }
  __builtin_memcpy(word, reinterpret_cast<const void*>(address), sizeof *word);
  return 0;
}

// Without tables libunwind guesses from the frame pointer, and a guess can be a wrong stack.
bool has_unwind_tables(uintptr_t address) {
  uintptr_t& known = described[mix(0, address) % described.size()];
  if (load_relaxed(known) == address) return true;
  unw_proc_info_t unused;
  if (library.get_proc_info_by_ip(*library.address_space, address, &unused, nullptr) < 0) {
    return false;
  }
  store_relaxed(known, address);
  return true;
}

class Walk {
 public:
  Walk(unw_context_t& context, const uintptr_t* anchor, UnwoundStack& stack)
      : context_(context), anchor_(reinterpret_cast<uintptr_t>(anchor)), stack_(stack) {}

  void run() {
    if (library.init_local(&cursor_, &context_) != 0) return;
    for (uintptr_t address = value_of(UNW_REG_IP); address != 0 && add_frame(address);) {
      if (is_interrupted_ && !is_readable(address - 1)) {
        address = leave_wild_call();
        continue;
      }
      const bool is_bare_return = !kSignalReturnHasTables && is_signal_frame();
      if (!(is_bare_return || has_unwind_tables(address - 1)) || !step()) break;
      is_interrupted_ = kSignalReturnHasTables ? is_signal_frame() : is_bare_return;
      is_repeatable_ &= !is_interrupted_;
      // What a signal interrupted is at its own address, not after a call.
      address = value_of(UNW_REG_IP) + (is_interrupted_ ? 1 : 0);
    }
    if (!is_repeatable_) stack_.deciding_word_count = 0;
  }

 private:
  struct Register {
    uintptr_t value;
    const uintptr_t* saved_at;
  };

  bool is_signal_frame() { return library.is_signal_frame(&cursor_) > 0; }

  uintptr_t value_of(unw_regnum_t which) {
    unw_word_t value = 0;
    return library.get_reg(&cursor_, which, &value) == 0 ? value : 0;
  }

  const uintptr_t* save_location(unw_regnum_t which) {
    unw_save_loc_t location{};
    library.get_save_loc(&cursor_, which, &location);
    return location.type == UNW_SLT_MEMORY ? reinterpret_cast<uintptr_t*>(location.u.addr)
                                           : nullptr;
  }

  bool add_frame(uintptr_t address) {
    if (is_in_shim(reinterpret_cast<void*>(address))) return true;
    stack_.is_cut_short = stack_.depth == stack_.addresses.size();
    if (!stack_.is_cut_short) stack_.addresses[stack_.depth++] = address;
    return !stack_.is_cut_short;
  }

  // A call through a null pointer, or into a library that has gone, faults before its first
  // instruction. Returns the caller's address, or zero if control came here some other way.
  uintptr_t leave_wild_call() {
    is_interrupted_ = false;
    if (!is_readable(value_of(UNW_REG_SP))) return 0;
    const uintptr_t caller = undo_call(
        context_, [this](unw_regnum_t which) { return value_of(which); },
        [this](unw_regnum_t which) { return save_location(which); });
    const bool is_code = caller != 0 && has_unwind_tables(caller - 1);
    return is_code && library.init_local(&cursor_, &context_) == 0 ? caller : 0;
  }

  void add_deciding_word(const uintptr_t* word) {
    is_repeatable_ &= word != nullptr && stack_.deciding_word_count < stack_.deciding_words.size();
    if (is_repeatable_) stack_.deciding_words[stack_.deciding_word_count++] = word;
  }

  [[gnu::no_sanitize("address", "thread")]] bool step() {
    FrameExtent frame = {value_of(UNW_REG_SP), 0};
    std::array<Register, kFrameRegisters.size()> registers{};
    for (size_t index = 0; frame.bottom > anchor_ && index < registers.size(); ++index) {
      registers[index] = {value_of(kFrameRegisters[index]), save_location(kFrameRegisters[index])};
    }
    const int outcome = library.step(&cursor_);
    is_repeatable_ &= outcome >= 0;
    if (outcome <= 0) return false;
    frame.top = value_of(UNW_REG_SP);
    // A function that has made a call has a frame, so libunwind could not read its tables and has
    // guessed. Version 1.6 does so for Arm code that signs its return address.
    if (frame.top == frame.bottom && !is_interrupted_) {
      stack_.is_cut_short = true;
      return false;
    }
    if (frame.top <= anchor_ && stack_.depth == 0) return true;
    is_repeatable_ &= frame.top > frame.bottom;
    if (!is_repeatable_) return true;

    for (size_t index = 0; index < registers.size(); ++index) {
      const auto [value, saved_at] = registers[index];
      const uintptr_t* saved_top = saved_frame_top(kFrameRegisters[index], value, frame);
      if (saved_top != nullptr || may_locate_frame(value, frame)) add_deciding_word(saved_at);
      if (saved_top != nullptr) add_deciding_word(saved_top);
    }
    const uintptr_t* slot =
        return_slot(frame, [this](unw_regnum_t which) { return save_location(which); });
    const bool is_there = slot != nullptr && is_readable(reinterpret_cast<uintptr_t>(slot)) &&
                          holds_return_address(*slot, value_of(UNW_REG_IP));
    add_deciding_word(is_there ? slot : nullptr);
    return true;
  }

  unw_context_t& context_;
  unw_cursor_t cursor_;
  uintptr_t anchor_;
  UnwoundStack& stack_;
  bool is_repeatable_ = true;
  bool is_interrupted_ = false;
};

}  // namespace

bool load_unwinder() {
  if (load_acquire(is_loaded)) return true;
  const KeepErrno keep;
  const ForkExcluded no_fork;
  // Found through the shim's RUNPATH.
  void* handle = dlopen("libgpushim-unwind.so", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) dlerror();
  Library found{};
  const auto find = [&]<typename Symbol>(Symbol*& symbol, const char* name) {
    symbol = reinterpret_cast<Symbol*>(find_symbol(handle, name));
    return symbol != nullptr;
  };
  if (handle == nullptr || !find(found.get_context, GPUSHIM_CONTEXT_FUNCTION) ||
      !find(found.init_local, GPUSHIM_SYMBOL(unw_init_local)) ||
      !find(found.step, GPUSHIM_SYMBOL(unw_step)) ||
      !find(found.get_reg, GPUSHIM_SYMBOL(unw_get_reg)) ||
      !find(found.get_save_loc, GPUSHIM_SYMBOL(unw_get_save_loc)) ||
      !find(found.is_signal_frame, GPUSHIM_SYMBOL(unw_is_signal_frame)) ||
      !find(found.get_proc_info_by_ip, GPUSHIM_SYMBOL(unw_get_proc_info_by_ip)) ||
      !find(found.flush_cache, GPUSHIM_SYMBOL(unw_flush_cache)) ||
      !find(found.set_cache_size, GPUSHIM_SYMBOL(unw_set_cache_size)) ||
      !find(found.get_accessors, GPUSHIM_SYMBOL(unw_get_accessors)) ||
      !find(found.address_space, GPUSHIM_SYMBOL(unw_local_addr_space))) {
    return false;
  }

  if (!atomic_exchange(is_claimed, true)) {
    library = found;
    library.get_accessors(*library.address_space)->access_mem = read_word;
    library.set_cache_size(*library.address_space, 2048, 0);
    store_release(is_loaded, true);
  }
  for (unsigned attempt = 0; !load_acquire(is_loaded); ++attempt) back_off(attempt);
  return true;
}

void forget_unwind_tables() {
  if (!load_acquire(is_loaded)) return;
  const ForkExcluded no_fork;
  for (uintptr_t& address : described) store_relaxed(address, 0);
  library.flush_cache(*library.address_space, 0, 0);
}

void unwind(const uintptr_t* anchor, UnwoundStack& stack) {
  stack.depth = stack.deciding_word_count = 0;
  stack.is_cut_short = false;
  if (!load_acquire(is_loaded)) return;
  const KeepErrno keep;
  const ForkExcluded no_fork;
  const SignalsDeferred deferred;
  readable_pages = {};
  unw_context_t context;
  GPUSHIM_GET_CONTEXT(library.get_context, &context);
  Walk(context, anchor, stack).run();
}

}  // namespace gpushim::platform
