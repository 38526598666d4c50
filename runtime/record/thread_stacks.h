// Follows the stacks of the program's threads: which call started each, where it ends, and a spare one for the signal
// that its overflow raises.
#pragma once

#include <csignal>
#include <cstddef>

namespace memtrace::runtime {

using ThreadRoutine = void* (*)(void*);

// What to give pthread_create in the place of the program's two arguments. It may be those.
struct ThreadStart {
  ThreadRoutine routine;
  void* argument;
};
ThreadStart prepare_thread(ThreadStart programs, std::size_t stack_size, void* caller);
// If the thread could not be made.
void abandon_thread(const ThreadStart& start);

// From then on, the main thread, which must be the caller, and each new one have a spare stack.
void give_threads_spare_stacks();
// Whether it is the calling thread's spare stack, which the program is not to see.
bool is_spare_stack(const stack_t& stack);

}  // namespace memtrace::runtime
