// The hooks for starting a thread and for its alternate signal stack.
#pragma once

#include <pthread.h>

#include "runtime/record/thread_stacks.h"

namespace memtrace::runtime::hooks {

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadStart start, void* caller);
int set_signal_stack(const stack_t* stack, stack_t* old);

}  // namespace memtrace::runtime::hooks
