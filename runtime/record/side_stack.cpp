#include "runtime/record/side_stack.h"

#include <sched.h>

#include "runtime/ledger/kernel.h"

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
#error "memtrace runs on x86-64 only"
#endif
    R"(
  ret
  .cfi_endproc
  .size memtrace_call_on_stack, . - memtrace_call_on_stack
  .popsection
)");

namespace memtrace::runtime {

void* SideStacks::make_stack() {
  // Far more than we need, as a signal handler of the program's may run on it. Untouched pages cost nothing.
  constexpr std::size_t kBytes = 256 << 10;
  auto* base = static_cast<char*>(kernel::map(kBytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK));
  if (base == nullptr) return nullptr;
  syscall(SYS_mprotect, base, getpagesize(), PROT_NONE);
  return base + kBytes;
}

void SideStacks::try_next(std::uint8_t& slot) {
  if (++slot == 0) sched_yield();
}

}  // namespace memtrace::runtime
