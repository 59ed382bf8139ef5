// Entries that end by jumping to the function they stand in for, so that it sees their caller.
//
// NAME calls gpushim_NAME(first, second, caller), which returns a result and a function. If the
// function is null NAME returns the result; otherwise it jumps there with its own two arguments.
.macro decide_then_jump name
  .globl \name
  .type \name, %function
  .balign 4
\name:
  .cfi_startproc
  hint 34  // bti c
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset x29, -32
  .cfi_offset x30, -24
  mov x29, sp
  stp x0, x1, [sp, 16]
  mov x2, x30
  bl gpushim_\name
  // Under branch protection, only a jump through x16 or x17 may land on a function's entry.
  mov x16, x1
  ldp x2, x1, [sp, 16]
  ldp x29, x30, [sp], 32
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  cbz x16, 1f
  mov x0, x2
  br x16
1:
  ret
  .cfi_endproc
  .size \name, . - \name
.endm

.text
decide_then_jump dlopen
decide_then_jump dlsym

.section .note.GNU-stack, "", %progbits
