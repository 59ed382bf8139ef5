// The trampolines of shim/hooks/unwrapped.h. Number n does this, for any parameters at all:
//
//   if (notes[n] != nullptr) *notes[n] = kUnwrappedCall;
//   goto *targets[n];
//
// It leaves the stack alone, and changes only registers that no calling convention passes a C
// function's arguments in. The function returns straight to the program.
#include "shim/hooks/unwrapped.h"

#if defined(__x86_64__)
.macro enter index
  endbr64
  mov $\index, %r11d
  jmp .Lonward
.endm

.macro onward
  lea gpushim_unwrapped_notes(%rip), %r10
  mov (%r10, %r11, 8), %r10
  test %r10, %r10
  jz 1f
  movl $(GPUSHIM_UNWRAPPED_CALL), (%r10)
1:
  lea gpushim_unwrapped_targets(%rip), %r10
  jmp *(%r10, %r11, 8)
.endm
#elif defined(__aarch64__)
.macro enter index
  hint 34  // bti c
  mov x17, \index
  b .Lonward
.endm

.macro onward
  adrp x16, gpushim_unwrapped_notes
  add x16, x16, :lo12:gpushim_unwrapped_notes
  ldr x16, [x16, x17, lsl 3]
  cbz x16, 1f
  mov w9, GPUSHIM_UNWRAPPED_CALL
  str w9, [x16]
1:
  adrp x16, gpushim_unwrapped_targets
  add x16, x16, :lo12:gpushim_unwrapped_targets
  ldr x16, [x16, x17, lsl 3]
  br x16
.endm
#else
#error There are no trampolines for this processor.
#endif

.text
.balign GPUSHIM_UNWRAPPED_STRIDE
.globl gpushim_unwrapped_trampolines
gpushim_unwrapped_trampolines:
#ifdef __ELF__
  .cfi_startproc
#endif
  .set .Lindex, 0
  .rept GPUSHIM_UNWRAPPED_COUNT
    enter .Lindex
    .set .Lindex, .Lindex + 1
    .balign GPUSHIM_UNWRAPPED_STRIDE
  .endr
.Lonward:
  onward

// Windows takes code with no table for a leaf, as this is.
#ifdef __ELF__
  .cfi_endproc
.hidden gpushim_unwrapped_trampolines
.type gpushim_unwrapped_trampolines, %function
.size gpushim_unwrapped_trampolines, . - gpushim_unwrapped_trampolines
.section .note.GNU-stack, "", %progbits
#endif
