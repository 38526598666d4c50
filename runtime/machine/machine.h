// All that the runtime needs of the processor. With machine.cpp, the only code in it that differs by architecture.
#pragma once

#include <ucontext.h>

#include <cstdint>

#if defined(__x86_64__)
#define MEMTRACE_LIBC_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define MEMTRACE_LIBC_VERSION "GLIBC_2.17"
#else
#error "memtrace runs on x86-64 and AArch64 only"
#endif

namespace memtrace::runtime::machine {

extern "C" void memtrace_call_on_stack(void* first, void* second, void* top, void (*call)(void*, void*));

// What unwinding starts from. `instruction` lies just after one, as a return address does.
struct Registers {
  std::uintptr_t instruction, stack, frame, base;
};

// The code that a signal handler returns to, where that has no usable table, and where the interrupted registers then
// lie, as offsets from the stack pointer.
struct SignalReturn {
  std::uint64_t code;
  std::int32_t base, frame, link, stack, instruction;
};

#if defined(__x86_64__)

constexpr std::uint64_t kAddressSpace = std::uint64_t{1} << 47;
constexpr unsigned kBaseRegister = 3;  // these by DWARF's numbers
constexpr unsigned kFrameRegister = 6;
constexpr unsigned kStackRegister = 7;
constexpr unsigned kInstructionRegister = 16;
constexpr bool kHasLinkRegister = false;
constexpr SignalReturn kSignalReturn{};  // glibc's has a table

[[gnu::always_inline]] inline Registers present_registers() {
  Registers now;
  asm volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2; mov %%rbx, %3"
               : "=a"(now.instruction), "=c"(now.stack), "=d"(now.frame), "=S"(now.base));
  return now;
}

// From the third argument of a signal handler. Here `instruction` is the one that was interrupted.
inline Registers interrupted_registers(const void* context) {
  const auto word = [&](int name) {
    return static_cast<std::uintptr_t>(static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[name]);
  };
  return {word(REG_RIP), word(REG_RSP), word(REG_RBP), word(REG_RBX)};
}

inline std::uintptr_t without_signature(std::uintptr_t return_address) { return return_address; }

inline void relax() { __builtin_ia32_pause(); }

// For a call that passes one structure of over 16 bytes by value, among arguments that all fit in registers, and whose
// arguments are read as words. Here the structure follows the registers, and takes none of them.
inline const void* large_argument(const std::uintptr_t* words, int /*position*/) { return words + 6; }
constexpr int after_large_argument(int position) { return position - 1; }

#else

constexpr std::uint64_t kAddressSpace = std::uint64_t{1} << 48;
constexpr unsigned kBaseRegister = 19;
constexpr unsigned kFrameRegister = 29;
constexpr unsigned kStackRegister = 31;
constexpr unsigned kInstructionRegister = 32;
constexpr bool kHasLinkRegister = true;
// mov x8, #139; svc #0. The registers follow a siginfo_t and the start of a ucontext_t.
constexpr SignalReturn kSignalReturn{
    .code = 0xd400'0001'd280'1168, .base = 464, .frame = 544, .link = 552, .stack = 560, .instruction = 568};

// The clobber makes the function save its return address first.
[[gnu::always_inline]] inline Registers present_registers() {
  Registers now;
  asm volatile("mov %3, x19; mov %2, x29; mov %1, sp; adr %0, ."
               : "=r"(now.instruction), "=r"(now.stack), "=r"(now.frame), "=r"(now.base)
               :
               : "x30");
  return now;
}

inline Registers interrupted_registers(const void* context) {
  const mcontext_t& saved = static_cast<const ucontext_t*>(context)->uc_mcontext;
  return {saved.pc, saved.sp, saved.regs[kFrameRegister], saved.regs[kBaseRegister]};
}

inline std::uintptr_t without_signature(std::uintptr_t return_address) { return return_address % kAddressSpace; }

inline void relax() { asm volatile("yield"); }

inline const void* large_argument(const std::uintptr_t* words, int position) {
  return reinterpret_cast<const void*>(words[position]);
}
constexpr int after_large_argument(int position) { return position; }

#endif

}  // namespace memtrace::runtime::machine
