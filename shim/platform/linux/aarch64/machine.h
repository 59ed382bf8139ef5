// What the Linux code needs to know about 64-bit Arm.
#pragma once

#define UNW_LOCAL_ONLY
#include <elf.h>
#include <libunwind.h>

#include <array>
#include <cstdint>

namespace gpushim::platform {

// Every glibc has dlsym under this version.
inline constexpr const char* kFirstGlibcVersion = "GLIBC_2.17";

// The relocations through which a module reaches a variable.
inline constexpr uint32_t kAddressRelocation = R_AARCH64_ABS64;
inline constexpr uint32_t kTableRelocation = R_AARCH64_GLOB_DAT;
inline constexpr uint32_t kCopyRelocation = R_AARCH64_COPY;

// The registers from which a frame of varying size can be found.
inline constexpr std::array<unw_regnum_t, 1> kFrameRegisters = {UNW_AARCH64_X29};

// The code that a signal handler returns to has no unwind tables. libunwind knows it by its
// instructions, and calls that frame itself a signal frame.
inline constexpr bool kSignalReturnHasTables = false;

// libunwind's own is inline assembly here, so the function that is looked up is never called.
#define GPUSHIM_CONTEXT_FUNCTION "_ULaarch64_init_local"
#define GPUSHIM_GET_CONTEXT(function, context) static_cast<void>(unw_getcontext(context))

// A frame, from its stack pointer up to its caller's.
struct FrameExtent {
  uintptr_t bottom;
  uintptr_t top;
};

// GCC points the frame pointer below the fixed part of a frame and Clang above it, so it can be
// anywhere. Even one at the very bottom counts: the frame may have taken no bytes this time.
inline bool may_locate_frame(uintptr_t value, const FrameExtent& frame) {
  return value >= frame.bottom && value < frame.top;
}

// A realigned frame is found from the frame pointer alone.
inline const uintptr_t* saved_frame_top(unw_regnum_t /*which*/, uintptr_t /*value*/,
                                        const FrameExtent& /*frame*/) {
  return nullptr;
}

// Where the address that a frame returns to is kept, given a cursor at the frame's caller. A call
// leaves it in the link register, which each function saves where it likes.
template <typename SaveLocation>
const uintptr_t* return_slot(const FrameExtent& frame, SaveLocation save_location) {
  const uintptr_t* slot = save_location(UNW_AARCH64_X30);
  return may_locate_frame(reinterpret_cast<uintptr_t>(slot), frame) ? slot : nullptr;
}

// Given the registers at a function's first instruction, makes `context` its caller's, and returns
// the address there. After a return to a damaged address, that is the damaged address again.
template <typename ValueOf, typename SaveLocation>
uintptr_t undo_call(unw_context_t& context, ValueOf value_of, SaveLocation save_location) {
  // Asked for the link register's value, libunwind gives the program counter.
  const uintptr_t* link = save_location(UNW_AARCH64_X30);
  if (link == nullptr) return 0;
  context.uc_mcontext.regs[29] = value_of(UNW_AARCH64_X29);
  context.uc_mcontext.sp = value_of(UNW_REG_SP);
  return context.uc_mcontext.pc = *link;
}

// Whether a word of the stack is this return address. Pointer authentication signs the top bits.
inline bool holds_return_address(uintptr_t word, uintptr_t address) {
  constexpr int kSignatureBits = 16;
  return word << kSignatureBits == address << kSignatureBits;
}

inline const void* interrupted_at(const ucontext_t& context) {
  return reinterpret_cast<const void*>(context.uc_mcontext.pc);
}

}  // namespace gpushim::platform
