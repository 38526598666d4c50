// All that the runtime needs of the processor. With machine.cpp, the only code in it that differs by architecture.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#define MEMTRACE_LIBC_VERSION "GLIBC_2.2.5"
#define MEMTRACE_LIBUNWIND_PREFIX "_ULx86_64_"
#elif defined(__aarch64__)
#define MEMTRACE_LIBC_VERSION "GLIBC_2.17"
#define MEMTRACE_LIBUNWIND_PREFIX "_ULaarch64_"
#else
#error "memtrace runs on x86-64 and AArch64 only"
#endif

namespace memtrace::runtime::machine {

extern "C" void memtrace_call_on_stack(void* first, void* second, void* top, void (*call)(void*, void*));

#if defined(__x86_64__)

constexpr std::uint64_t kAddressSpace = std::uint64_t{1} << 47;
constexpr bool kLibrariesCallTlsGetAddr = true;
constexpr bool kCallsPushReturnAddress = true;
constexpr const char* kLibunwindGetContext = "_Ux86_64_getcontext";
constexpr int kFrameRegister = 6;  // these three by libunwind's numbers
constexpr int kStackRegister = 7;
constexpr int kInstructionRegister = 16;

// Returns whether it wrapped. One instruction, where the compiler would load, compare, subtract and store.
[[gnu::always_inline]] inline bool subtract(std::uint64_t& from, std::uint64_t amount) {
  bool wrapped = false;
  asm("subq %2, %0" : "+m"(from), "=@ccb"(wrapped) : "r"(amount));
  return wrapped;
}

inline void relax() { __builtin_ia32_pause(); }

#else

constexpr std::uint64_t kAddressSpace = std::uint64_t{1} << 48;
constexpr bool kLibrariesCallTlsGetAddr = false;
constexpr bool kCallsPushReturnAddress = false;
constexpr const char* kLibunwindGetContext = "";
constexpr int kFrameRegister = 29;
constexpr int kStackRegister = 31;
constexpr int kInstructionRegister = 30;

[[gnu::always_inline]] inline bool subtract(std::uint64_t& from, std::uint64_t amount) {
  return __builtin_sub_overflow(from, amount, &from);
}

inline void relax() { asm volatile("yield"); }

#endif

}  // namespace memtrace::runtime::machine
