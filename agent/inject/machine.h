// All that stopping and borrowing a thread needs of the processor. Each has a file of its own.
#pragma once

#include <sys/user.h>

#include <array>
#include <vector>

#include "agent/inject/tracee.h"

namespace memtrace::agent::machine {

using Registers = user_regs_struct;

struct SystemCall {
  long number;
  std::uint64_t second_argument;
};

struct ThreadState {
  Registers registers{};
  std::uint64_t program_counter = 0;
  std::uint64_t stack_pointer = 0;
  std::uint64_t thread_pointer = 0;
  std::optional<SystemCall> system_call{};  // that it is in, or has just come out of
  bool can_call = true;                     // the processor is in no mode that forbids ordinary code
};

// A few calls, such as epoll_wait, fail with EINTR at a mere stop. This has them start again, as the kernel does
// others.
Tracee::Stop stop(const Tracee& thread, ThreadState& state);

extern const unsigned kStackRegister;  // by DWARF's numbers
// The sets that may hold a pointer.
extern const std::vector<int> kRegisterSets;

// The code that makes the rt_sigreturn call, which is libc's or the kernel's.
extern const std::string_view kSignalReturnCode;
extern const bool kSignalReturnIsInVdso;
// The relocation in which libc keeps the offset of one of its own thread-local variables.
extern const std::uint32_t kThreadOffsetRelocation;
// On one side of the thread pointer lie those variables, and on the other libc's record of the thread.
extern const bool kThreadLocalsLieAbove;

// A call of `function(text, number)` that returns into a signal frame, and so to where the thread was. If we die
// meanwhile, the thread still comes back whole.
struct Call {
  Registers registers;
  std::uint64_t stack_at;
  std::string stack;
  std::uint64_t signal_return;
  // To put back.
  std::uint64_t signal_mask;
  std::string vectors;
};
Call prepare_call(const Tracee& thread, const ThreadState& state, std::uint64_t function, const std::string& text,
                  std::uint64_t number, std::uint64_t signal_return);

// At a system call's entry: whether it is that return.
bool is_returning(const Registers& registers, const Call& call);

// Then we take the frame's place, since a return from a signal makes the kernel forget how long a sleep had to go.
// The thread is stopped afterwards.
void put_back(const Tracee& thread, const ThreadState& state, const Call& call);

}  // namespace memtrace::agent::machine
