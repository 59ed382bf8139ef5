// What the Linux code needs to know about x86-64.
#pragma once

#define UNW_LOCAL_ONLY
#include <elf.h>
#include <libunwind.h>

#include <array>
#include <cstdint>

namespace gpushim::platform {

// Every glibc has dlsym under this version.
inline constexpr const char* kFirstGlibcVersion = "GLIBC_2.2.5";

// The relocations through which a module reaches a variable.
inline constexpr uint32_t kAddressRelocation = R_X86_64_64;
inline constexpr uint32_t kTableRelocation = R_X86_64_GLOB_DAT;
inline constexpr uint32_t kCopyRelocation = R_X86_64_COPY;

// The registers from which a frame of varying size can be found.
inline constexpr std::array<unw_regnum_t, 6> kFrameRegisters = {
    UNW_X86_64_RBP, UNW_X86_64_RBX, UNW_X86_64_R12, UNW_X86_64_R13, UNW_X86_64_R14, UNW_X86_64_R15};

// The code that a signal handler returns to has unwind tables. From them libunwind calls the frame
// beyond it a signal frame.
inline constexpr bool kSignalReturnHasTables = true;

// libunwind's own is a function here, which the shim has only by its address.
#define GPUSHIM_CONTEXT_FUNCTION "_Ux86_64_getcontext"
#define GPUSHIM_GET_CONTEXT(function, context) (function)(context)

// A frame, from its stack pointer up to its caller's.
struct FrameExtent {
  uintptr_t bottom;
  uintptr_t top;
};

// libunwind does not tell which register a frame was found from. A compiler that uses one points it
// just below the return address, and taking some other pointer for it costs only a check.
inline bool may_locate_frame(uintptr_t value, const FrameExtent& frame) {
  constexpr uintptr_t kReach = 64;
  return value >= frame.bottom && value < frame.top && frame.top - value <= kReach;
}

// When GCC realigns the stack it saves the caller's stack pointer among the registers below the
// frame pointer, and the unwinder reads it from there. Returns that word, or null.
[[gnu::no_sanitize("address", "thread")]] inline const uintptr_t* saved_frame_top(
    unw_regnum_t which, uintptr_t value, const FrameExtent& frame) {
  const auto* base = reinterpret_cast<const uintptr_t*>(value);
  if (which != UNW_X86_64_RBP || value % 16 != 0 || value < frame.bottom ||
      value + 16 >= frame.top) {
    return nullptr;
  }
  for (const uintptr_t* word = base - 1;
       word >= base - 7 && reinterpret_cast<uintptr_t>(word) >= frame.bottom; --word) {
    if (*word == frame.top) return word;
  }
  return nullptr;
}

// Where the address that a frame returns to is kept, given a cursor at the frame's caller.
template <typename SaveLocation>
const uintptr_t* return_slot(const FrameExtent& frame, SaveLocation /*save_location*/) {
  return reinterpret_cast<const uintptr_t*>(frame.top) - 1;
}

// Given the registers at a function's first instruction, makes `context` its caller's, and returns
// the address there. Zero if no call can have left them so.
template <typename ValueOf, typename SaveLocation>
[[gnu::no_sanitize("address")]] uintptr_t undo_call(unw_context_t& context, ValueOf value_of,
                                                    SaveLocation /*save_location*/) {
  constexpr std::array kSlots = {REG_RBP, REG_RBX, REG_R12, REG_R13, REG_R14, REG_R15};
  const uintptr_t top = value_of(UNW_REG_SP);
  // A return to a damaged address leaves the stack aligned, and a call does not.
  if (top % 16 != 8) return 0;
  greg_t* const registers = context.uc_mcontext.gregs;
  for (size_t index = 0; index < kSlots.size(); ++index) {
    registers[kSlots[index]] = static_cast<greg_t>(value_of(kFrameRegisters[index]));
  }
  registers[REG_RSP] = static_cast<greg_t>(top) + 8;
  return registers[REG_RIP] = *reinterpret_cast<const greg_t*>(top);
}

// Whether a word of the stack is this return address.
inline bool holds_return_address(uintptr_t word, uintptr_t address) { return word == address; }

inline const void* interrupted_at(const ucontext_t& context) {
  return reinterpret_cast<const void*>(context.uc_mcontext.gregs[REG_RIP]);
}

}  // namespace gpushim::platform
