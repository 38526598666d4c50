// Steps through a stack with libunwind's slow interface, to learn where its unwinding reads.
#pragma once

#include "runtime/unwind/stack_memo.h"

namespace memtrace::runtime::unwind {

// False where stacks cannot be remembered.
bool load_frame_walk(void* libunwind);

// Fills `entry` with the calling stack, from the function that owns `frame` outward. False unless it ends with
// `addresses`, which is what the fast interface gave, and is made of ordinary calls alone.
bool learn_stack(const void* frame, std::span<void* const> addresses, StackMemo::Entry& entry);

}  // namespace memtrace::runtime::unwind
