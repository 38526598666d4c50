#include "runtime/machine/machine.h"

// The frame pointer links the two stacks, so the unwinder walks straight back into the program's.
asm(R"(
  .pushsection .text
  .globl memtrace_call_on_stack
  .hidden memtrace_call_on_stack
  .type memtrace_call_on_stack, %function
  .p2align 4
memtrace_call_on_stack:
  .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rcx
  leave
  .cfi_def_cfa %rsp, 8
)"
#else
    R"(
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x3
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
)"
#endif
    R"(
  ret
  .cfi_endproc
  .size memtrace_call_on_stack, . - memtrace_call_on_stack
  .popsection
)");
