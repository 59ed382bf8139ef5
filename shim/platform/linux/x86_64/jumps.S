// Entries that end by jumping to the function they stand in for, so that it sees their caller.
//
// NAME calls gpushim_NAME(first, second, caller), which returns a result and a function. If the
// function is null NAME returns the result; otherwise it jumps there with its own two arguments.
.macro decide_then_jump name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  endbr64
  mov (%rsp), %rdx
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call gpushim_\name
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  test %rdx, %rdx
  jz 1f
  jmp *%rdx
1:
  ret
  .cfi_endproc
  .size \name, . - \name
.endm

.text
decide_then_jump dlopen
decide_then_jump dlsym

.section .note.GNU-stack, "", @progbits
