// All that stopping and borrowing a thread needs of the processor. Only machine.cpp differs by architecture.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace memtrace::agent::machine {

// Elsewhere, threads can be stopped and read, and none of the rest may be called.
extern const bool kCanInject;

using Registers = user_regs_struct;

std::uint64_t program_counter(const Registers& registers);
std::uint64_t stack_pointer(const Registers& registers);
std::uint64_t thread_pointer(const Registers& registers);

struct SystemCall {
  long number;
  std::uint64_t second_argument;
};
// The call that a stopped thread is in, or has just come out of.
std::optional<SystemCall> system_call(const Registers& registers);

// A few calls, such as epoll_wait, fail with EINTR at a mere stop. Has the kernel start them again, as it does others.
// Returns whether it changed the registers.
bool keep_from_eintr(Registers& registers);

// The same thread, about to make its interrupted call again by itself. Without the kernel's help, a sleep starts over.
Registers rewound(Registers registers, bool kernel_remembers);

// libc's code that makes the rt_sigreturn call.
extern const std::string_view kSignalReturnCode;
// The relocation in which libc keeps the offset of one of its own thread-local variables.
extern const std::uint32_t kThreadOffsetRelocation;

// A call of `function(text, number)` that returns into a signal frame, and so to `interrupted`. If we die meanwhile,
// the thread still comes back whole.
struct Call {
  Registers registers;
  std::string stack;  // goes at the new stack pointer
};
struct Context {
  Registers registers;
  std::string vectors;  // as ptrace gives the extended state
  std::uint64_t signal_mask;
};
Call prepare_call(const Context& interrupted, std::uint64_t function, const std::string& text, std::uint64_t number,
                  std::uint64_t signal_return);

// At a system call's entry: whether it is that return.
bool is_returning(const Registers& registers, const Call& call);

}  // namespace memtrace::agent::machine
